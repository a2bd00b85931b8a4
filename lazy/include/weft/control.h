#pragma once

#include <weft/detail/shared.h>
#include <weft/scan.h>

#include <functional>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

// Loops and branches on data. Each function that they take is called once, as the body of a scan is, and
// under the same rules. A predicate is a bool tensor with one element.
namespace weft {

/// How long a while_loop may go on.
struct WhileOptions {
  /// Ends the loop after so many steps, whatever keep_going says. A gradient needs that bound, and takes
  /// room for that many steps.
  std::optional<Dim> max_steps{};
  bool checkpoint = false;  ///< As for a scan.
};

namespace detail {

/// The test of a while_loop, which takes the leaves of the carry.
using LoopTest = std::function<Tensor(const Leaves& carry)>;
/// The body of a while_loop, which gives the next carry.
using LoopBody = std::function<FlatTree(const Leaves& carry)>;
/// A branch of a cond.
using Branch = std::function<FlatTree()>;

/// Traces both functions, records the loop and returns the leaves of its last carry.
Leaves record_while_loop(const LoopTest& keep_going, const LoopBody& body, const FlatTree& init,
                         const WhileOptions& options, SourceLine line);
/// Traces both branches, records the choice and returns the leaves of its result.
Leaves record_cond(const Tensor& predicate, const Branch& yes, const Branch& no, SourceLine line);
/// The same for the one of `branches` that `index` chooses.
Leaves record_switch(const Tensor& index, std::span<const Branch> branches, SourceLine line);
/// Traces `function`, records it so that a gradient runs it again, and returns the leaves of its result.
Leaves record_checkpoint(const Branch& function, SourceLine line);

/// Binds branches that all return a `Result`, which may be void. It keeps what the first returned, to rebuild
/// that around other leaves.
template <class Result>
class Branches {
 public:
  /// `function` on flat trees, which refers to it and to this.
  template <class F>
  [[nodiscard]] Branch flat(F& function) {
    return [&] {
      if constexpr (std::is_void_v<Result>) {
        static_assert(std::is_void_v<std::invoke_result_t<F&>>,
                      "all branches return something, or none does");
        function();
        return flatten(first_.emplace());
      } else {
        static_assert(!std::is_void_v<std::invoke_result_t<F&>>,
                      "all branches return something, or none does");
        if constexpr (std::convertible_to<std::invoke_result_t<F&>, Result>) {
          if (!first_) return flatten(first_.emplace(function()));
        }
        return flatten_as<Result>(function());
      }
    };
  }
  /// What the first returned, with `leaves` in place of its own.
  Result result([[maybe_unused]] const Leaves& leaves) {
    if constexpr (!std::is_void_v<Result>) return with_leaves(std::move(first_).value(), leaves);
  }

 private:
  std::optional<std::conditional_t<std::is_void_v<Result>, std::tuple<>, Result>> first_;
};
/// Those that return what `F` does.
template <class F>
using BranchesLike = Branches<std::remove_cvref_t<std::invoke_result_t<F&>>>;

}  // namespace detail

/// Replaces the carry by `body(carry)` for as long as `keep_going(carry)` is true, which may be never, and
/// returns the last one. A carry must keep its structure, types and shapes.
template <class Keep, class Body, class Carry>
Carry while_loop(Keep keep_going, Body body, const Carry& init, const WhileOptions& options = {},
                 detail::Caller caller = SourceLine::current()) {
  static_assert(std::convertible_to<std::invoke_result_t<Keep&, Carry>, Tensor>,
                "keep_going returns a bool Tensor, since the loop runs after it has been called");
  const auto test = [&](const detail::Leaves& carry) -> Tensor {
    return keep_going(detail::with_leaves(init, carry));
  };
  const auto step = [&](const detail::Leaves& carry) {
    return detail::flatten_as<Carry>(body(detail::with_leaves(init, carry)));
  };
  return detail::with_leaves(
      init, detail::record_while_loop(test, step, detail::flatten(init), options, caller.line));
}

/// `yes()` if `predicate` is true, and otherwise `no()`. The two give trees of one structure, with the same
/// types and shapes, or both give nothing. What the other branch recorded does not run, and so raises
/// nothing.
template <class Yes, class No>
auto cond(const Tensor& predicate, Yes yes, No no, detail::Caller caller = SourceLine::current()) {
  detail::BranchesLike<Yes> both;
  return both.result(detail::record_cond(predicate, both.flat(yes), both.flat(no), caller.line));
}

/// `branches[index]()`, for a vector or an array of functions. `index` is an integer tensor with one element,
/// and is clamped to the first and the last branch. No other runs.
template <class Functions>
  requires requires(Functions functions) { *std::begin(functions); }
auto cond(const Tensor& index, Functions branches, detail::Caller caller = SourceLine::current()) {
  detail::BranchesLike<decltype(*std::begin(branches))> all;
  std::vector<detail::Branch> flat;
  flat.reserve(std::size(branches));
  for (auto& branch : branches) flat.push_back(all.flat(branch));
  return all.result(detail::record_switch(index, flat, caller.line));
}

/// The same for functions of different types, as in `cond(index, std::tuple{f, g, h})`.
template <class First, class... Others>
auto cond(const Tensor& index, std::tuple<First, Others...> branches,
          detail::Caller caller = SourceLine::current()) {
  detail::BranchesLike<First> all;
  const auto flat =
      std::apply([&](auto&... each) { return std::vector<detail::Branch>{all.flat(each)...}; }, branches);
  return all.result(detail::record_switch(index, flat, caller.line));
}

/// A function that checkpoint() has wrapped.
template <class F>
class Checkpointed {
 public:
  using Transformed = F;  ///< Tells jit whose parameters the arguments convert to.

  /// Wraps `function`.
  explicit Checkpointed(F function, SourceLine line = SourceLine::current())
      : function_(std::move(function)), line_(line) {}

  /// What the function returns.
  template <class... Args>
  auto operator()(const Args&... args) const {
    const auto call = [&] { return std::as_const(*function_)(args...); };
    detail::BranchesLike<decltype(call)> only;
    return only.result(detail::record_checkpoint(only.flat(call), line_));
  }

 private:
  detail::Shared<F> function_;
  SourceLine line_;
};

/// `function`, of which a gradient keeps only the arguments and the captures: the way back runs it again. It
/// takes and returns trees, and is called once for each call, as a branch is.
template <class F>
Checkpointed<F> checkpoint(F function, SourceLine line = SourceLine::current()) {
  return Checkpointed<F>(std::move(function), line);
}

}  // namespace weft

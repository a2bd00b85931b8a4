#pragma once

#include <weft/scan.h>

#include <functional>
#include <optional>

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
/// types and shapes. What the other branch recorded does not run, and so raises nothing.
template <class Yes, class No>
auto cond(const Tensor& predicate, Yes yes, No no, detail::Caller caller = SourceLine::current()) {
  using Result = std::remove_cvref_t<std::invoke_result_t<Yes&>>;
  static_assert(!std::is_void_v<Result>, "a branch of cond returns what it computes");

  std::optional<Result> result;
  const auto first = [&] { return detail::flatten(result.emplace(yes())); };
  const auto second = [&] { return detail::flatten_as<Result>(no()); };
  const detail::Leaves leaves = detail::record_cond(predicate, first, second, caller.line);
  return detail::with_leaves(std::move(result).value(), leaves);
}

}  // namespace weft

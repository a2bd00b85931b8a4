#pragma once

#include <weft/detail/arguments.h>
#include <weft/detail/flat_tree.h>
#include <weft/real_time.h>

#include <functional>
#include <typeindex>

namespace weft {

namespace detail {

/// Whether this thread is inside the body of a jit or a scan.
bool is_tracing() noexcept;

/// The traces of one jitted function. Copies share them.
class TraceCache {
 public:
  /// A function's result: an object of its type with empty leaves, and the leaves that belong in it.
  struct Result {
    std::shared_ptr<const void> blank;  ///< Holds the structure and the plain values.
    Leaves leaves;                      ///< In order.
  };
  /// Calls the function with the given leaves in its arguments.
  using Function = std::function<Result(const Leaves&)>;

  /// `line` is where the function was jitted.
  explicit TraceCache(SourceLine line);
  /// Records one call with `arguments`, of the C++ type `types`. Traces `function` if no trace fits.
  [[nodiscard]] Result call(std::type_index types, const FlatTree& arguments, const Function& function) const;

 private:
  class Traces;
  std::shared_ptr<Traces> traces_;
};

}  // namespace detail

/// A function that jit() has wrapped. Any thread may call it, and copies share their traces.
template <class F>
class Jitted {
 public:
  /// Wraps `function`.
  explicit Jitted(F function, SourceLine line = SourceLine::current())
      : function_(std::make_shared<F>(std::move(function))), cache_(line) {}

  /// Records one pending node; reading one of its outputs evaluates them all. Inside another body, it
  /// simply calls the function.
  template <class... Args>
  auto operator()(const Args&... args) const {
    using Arguments = detail::ConvertedArguments<F, Args...>;
    using Result = std::remove_cvref_t<decltype(std::apply(*function_, std::declval<Arguments>()))>;
    static_assert(!std::is_void_v<Result>, "a jitted function must return its results");

    if (detail::is_tracing()) return Result(std::apply(*function_, Arguments(args...)));
    const detail::HeldArguments<Arguments, Args...> arguments(args...);
    const auto trace = [&](const detail::Leaves& placeholders) {
      auto traced = std::make_shared<Result>(
          std::apply(*function_, detail::with_leaves(Arguments(arguments), placeholders)));
      detail::Leaves leaves;
      detail::change_leaves(*traced,
                            [&]<class L>(L& leaf) { leaves.emplace_back(std::exchange(leaf, L())); });
      return detail::TraceCache::Result{std::move(traced), std::move(leaves)};
    };
    const auto [blank, leaves] = cache_.call(typeid(Arguments), detail::flatten(arguments), trace);
    return detail::with_leaves(*static_cast<const Result*>(blank.get()), leaves);
  }

  /// Compiles the call with `args` for real-time use, and ties its tensor results, in order, to `outputs`.
  /// Each call of the result reads anew the memory that `args` borrow; all else is fixed now.
  template <class... Args>
  [[nodiscard]] RealTimeCall bind(const detail::LocatedOutputs& outputs, const Args&... args) const {
    return RealTimeCall(detail::flatten((*this)(args...)), outputs);
  }

 private:
  std::shared_ptr<F> function_;
  detail::TraceCache cache_;
};

// weft::jit is also the namespace of one of weft's layers. The two can share the name only if the function
// is declared elsewhere and brought in by a using-directive.
namespace transforms {

/// Traces `function` on its first call and replays the trace afterwards. It takes and returns trees, and
/// arguments convert to the declared parameter types.
///
/// Leaves (Tensor, Dim, Scalar) may change from call to call. A size that changes becomes a symbol at the
/// cost of one more trace, or of none if dynamic() marks it. Structure, dtypes, ranks, devices and plain
/// values are the key: each new one is traced anew. What the function captures is read only when it is
/// traced; borrowed memory is copied then.
template <class F>
Jitted<F> jit(F function, SourceLine line = SourceLine::current()) {
  return Jitted<F>(std::move(function), line);
}

}  // namespace transforms
using namespace transforms;

}  // namespace weft

#pragma once

#include <weft/detail/arguments.h>
#include <weft/detail/flat_tree.h>
#include <weft/detail/shared.h>
#include <weft/real_time.h>

#include <functional>
#include <optional>
#include <typeindex>

namespace weft {

/// What a jitted function reads besides its arguments: captures, members, globals.
enum class Captures : std::uint8_t {
  live,   ///< They may change, so the function runs on every call.
  frozen  ///< A promise that they never do. The function runs only when it is traced.
};

namespace detail {

/// Whether this thread is inside the body of a jit or a scan.
bool is_tracing() noexcept;

/// The traces of one jitted function. Copies share them.
class TraceCache {
 public:
  /// A function's result.
  struct Result {
    /// An object of its type with empty leaves, which holds the structure and the plain values. Only a frozen
    /// function has one.
    std::shared_ptr<const void> blank;
    Leaves leaves;  ///< In order.
  };
  /// Calls the function with the given leaves in its arguments.
  using Function = std::function<Result(const Leaves&)>;

  /// `line` is where the function was jitted.
  TraceCache(Captures captures, SourceLine line);
  TraceCache(const TraceCache&) = default;             ///< There is no move, so that none is ever empty.
  TraceCache& operator=(const TraceCache&) = default;  ///< Likewise.
  ~TraceCache() = default;

  /// Records one call with `arguments`, of the C++ type `types`. One that is `to_be_bound` stays pending.
  [[nodiscard]] Result call(std::type_index types, const FlatTree& arguments, const Function& function,
                            bool to_be_bound) const;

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
  explicit Jitted(F function, Captures captures = Captures::live, SourceLine line = SourceLine::current())
      : function_(std::move(function)), captures_(captures), cache_(captures, line) {}

  /// Records one pending node; reading one of its outputs evaluates them all. With a borrowed argument it is
  /// evaluated at once. Inside another body, it simply calls the function.
  template <class... Args>
  auto operator()(const Args&... args) const {
    return call(false, args...);
  }

  /// Compiles the call with `args` for real-time use, and ties its tensor results, in order, to `outputs`.
  /// Each call of the result reads anew the memory that `args` borrow; all else is fixed now.
  template <class... Args>
  [[nodiscard]] RealTimeCall bind(const detail::LocatedOutputs& outputs, const Args&... args) const {
    return RealTimeCall(detail::flatten(call(true, args...)), outputs);
  }

 private:
  template <class... Args>
  auto call(bool to_be_bound, const Args&... args) const {
    using Arguments = detail::ConvertedArguments<F, Args...>;
    using Result = std::remove_cvref_t<decltype(std::apply(*function_, std::declval<Arguments>()))>;
    static_assert(!std::is_void_v<Result>, "a jitted function must return its results");

    if (detail::is_tracing()) return Result(std::apply(*function_, Arguments(args...)));
    const detail::HeldArguments<Arguments, Args...> arguments(args...);
    std::optional<Result> result;
    const auto run = [&](const detail::Leaves& placeholders) {
      result.emplace(std::apply(*function_, detail::with_leaves(Arguments(arguments), placeholders)));
      detail::TraceCache::Result flat;
      detail::change_leaves(*result,
                            [&]<class L>(L& leaf) { flat.leaves.emplace_back(std::exchange(leaf, L())); });
      if (captures_ == Captures::frozen) flat.blank = std::make_shared<const Result>(std::move(*result));
      return flat;
    };
    const auto [blank, leaves] =
        cache_.call(typeid(Arguments), detail::flatten_arguments(arguments), std::cref(run), to_be_bound);
    return detail::with_leaves(
        blank ? Result(*static_cast<const Result*>(blank.get())) : std::move(result).value(), leaves);
  }

  detail::Shared<F> function_;
  Captures captures_;
  detail::TraceCache cache_;
};

// weft::jit is also the namespace of one of weft's layers. The two can share the name only if the function
// is declared elsewhere and brought in by a using-directive.
namespace transforms {

/// `function`, with each call as one node of a compiled graph. It takes and returns trees, and arguments
/// convert to the declared parameter types. It is called with placeholders, by one thread at a time.
///
/// Leaves (Tensor, Dim, Scalar) may change from call to call. A size that changes becomes a symbol at the
/// cost of one more trace, or of none if dynamic() marks it. Structure, dtypes, ranks, devices and plain
/// values are the key: each new one is traced anew.
///
/// It runs on every call and is matched against its trace, so it sees what it captures as that is then.
template <class F>
Jitted<F> jit(F function, SourceLine line = SourceLine::current()) {
  return Jitted<F>(std::move(function), Captures::live, line);
}
/// The same. With Captures::frozen it runs only when it is traced, and borrowed captures are copied then.
template <class F>
Jitted<F> jit(F function, Captures captures, SourceLine line = SourceLine::current()) {
  return Jitted<F>(std::move(function), captures, line);
}

}  // namespace transforms
using namespace transforms;

}  // namespace weft

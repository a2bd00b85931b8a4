#pragma once

#include <weft/detail/transform.h>
#include <weft/from_host.h>

#include <memory>
#include <utility>

// Derivatives with respect to a function's first argument, a tree whose tensors are floating. Its Dims,
// Scalars and plain values come back as they are. The other arguments, and all that the function captures,
// are constants.
//
// The function is called once for each call, with placeholders, under the rules for the body of a scan.
// If it gives f64, a weak argument becomes f64 and it is called again.
namespace weft {
namespace detail {

/// The leaves of a function's result, and those of a derivative.
struct Derived {
  Leaves result;      ///< What the function gives.
  Leaves derivative;  ///< A gradient, or the tangent of the result.
};
/// The leaves of a function's result, and the map from a cotangent of it to the leaves of the gradient.
struct Linearised {
  Leaves result;                                                ///< What the function gives.
  std::function<Leaves(const FlatTree&, SourceLine)> pullback;  ///< May be called again and again.
};
/// A user's rule. It takes the leaves of a cotangent, of the result and of the argument.
using BackwardRule = std::function<FlatTree(const Leaves&, const Leaves&, const Leaves&)>;

/// Records `function` and the gradient of its first leaf. `op` is the name for errors.
Derived record_gradient(std::string_view op, const TreeFunction& function, const FlatTree& x,
                        SourceLine line);
/// Records `function` and its derivative in the direction `tangent`.
Derived record_jvp(const TreeFunction& function, const FlatTree& x, const FlatTree& tangent, SourceLine line);
/// Records `function`, and prepares its pullback.
Linearised record_vjp(const TreeFunction& function, const FlatTree& x, SourceLine line);
/// The leaves of `tree`, cut off from derivatives.
Leaves record_stop_gradient(const FlatTree& tree, SourceLine line);
/// Records `function` with `backward` as its rule, and returns the leaves of its result.
Leaves record_custom_gradient(const TreeFunction& function, const BackwardRule& backward, const FlatTree& x,
                              SourceLine line);

/// Binds `function` with all arguments but the first, which must outlive the result.
template <class F, class Tree, class... Rest>
auto call_on_first(const F& function, const Tree& x, const Rest&... rest) {
  return TreeCall([&](const Tree& first) { return function(first, rest...); }, x);
}

/// Whether `T` is a loss, or a pair or tuple that starts with one.
template <class T>
concept StartsWithLoss = std::same_as<T, Tensor> ||
                         (part_of<T> == Part::fields && std::same_as<std::tuple_element_t<0, T>, Tensor>);

}  // namespace detail

/// A function that value_and_grad() has wrapped.
template <class F>
class ValueAndGradient {
 public:
  using Transformed = F;  ///< Tells jit whose parameters the arguments convert to.

  /// Wraps `function`. `op` is the name for errors.
  ValueAndGradient(F function, std::string_view op, SourceLine line)
      : function_(std::move(function)), op_(op), line_(line) {}

  /// pair{what the function returns, the gradient of its loss with respect to `x`}.
  template <class Tree, class... Rest>
  auto operator()(const Tree& x, const Rest&... rest) const {
    auto call = detail::call_on_first(*function_, x, rest...);
    static_assert(detail::StartsWithLoss<typename decltype(call)::Result>,
                  "the function returns a loss, or pair{loss, auxiliary outputs}");
    const detail::Derived derived = detail::record_gradient(op_, call.flat(), detail::flatten(x), line_);
    return std::pair{call.result(derived.result), detail::with_leaves(x, derived.derivative)};
  }

 private:
  detail::Shared<F> function_;
  std::string_view op_;
  SourceLine line_;
};

/// A function that grad() has wrapped.
template <class F>
class Gradient {
 public:
  using Transformed = F;  ///< Tells jit whose parameters the arguments convert to.

  /// Wraps `function`.
  explicit Gradient(F function, SourceLine line = SourceLine::current())
      : both_(std::move(function), "grad", line) {}

  /// The gradient with respect to `x`, a tree like it.
  template <class Tree, class... Rest>
  Tree operator()(const Tree& x, const Rest&... rest) const {
    auto [loss, gradient] = both_(x, rest...);
    static_assert(std::same_as<decltype(loss), Tensor>, "for auxiliary outputs, use value_and_grad");
    return std::move(gradient);
  }

 private:
  ValueAndGradient<F> both_;
};

/// What vjp() gives besides the result.
template <class Tree, class Result>
class Pullback {
 public:
  /// `x` gives the structure of a gradient.
  Pullback(Tree x, std::function<detail::Leaves(const detail::FlatTree&, SourceLine)> flat)
      : x_(std::move(x)), flat_(std::move(flat)) {}

  /// The gradient of the sum of `cotangent` times the result. It has the result's types and shapes, and its
  /// tensors that are not floating are ignored.
  Tree operator()(const Result& cotangent, SourceLine line = SourceLine::current()) const {
    return detail::with_leaves(*x_, (*flat_)(detail::flatten(cotangent), line));
  }

 private:
  detail::Shared<Tree> x_;
  detail::Shared<std::function<detail::Leaves(const detail::FlatTree&, SourceLine)>> flat_;
};

/// A function that custom_gradient() has given a rule.
template <class F, class Backward>
class CustomGradient {
 public:
  using Transformed = F;  ///< Tells jit whose parameters the arguments convert to.

  /// Joins the two.
  CustomGradient(F function, Backward backward, SourceLine line)
      : function_(std::move(function)), backward_(std::move(backward)), line_(line) {}

  /// What the function returns.
  template <class Tree, class... Rest>
  auto operator()(const Tree& x, const Rest&... rest) const {
    auto call = detail::call_on_first(*function_, x, rest...);
    const auto rule = [&](const detail::Leaves& cotangent, const detail::Leaves& result,
                          const detail::Leaves& argument) {
      return detail::flatten<Tree>(std::as_const(*backward_)(call.result(cotangent), call.result(result),
                                                             detail::with_leaves(x, argument), rest...));
    };
    return call.result(detail::record_custom_gradient(call.flat(), rule, detail::flatten(x), line_));
  }

 private:
  detail::Shared<F> function_;
  detail::Shared<Backward> backward_;
  SourceLine line_;
};

/// The function that gives the gradient of `function`, which returns a floating tensor of rank 0.
template <class F>
Gradient<F> grad(F function, SourceLine line = SourceLine::current()) {
  return Gradient<F>(std::move(function), line);
}

/// The function that gives pair{what `function` returns, its gradient}. `function` returns a loss, or
/// pair{loss, any tree of auxiliary outputs}.
template <class F>
ValueAndGradient<F> value_and_grad(F function, SourceLine line = SourceLine::current()) {
  return {std::move(function), "value_and_grad", line};
}

/// pair{function(x), its derivative in the direction `tangent`}, by forward mode. `tangent` has the types and
/// shapes of `x`. A result that is not floating has a derivative of 0.
template <class F, class Tree>
auto jvp(const F& function, const Tree& x, const Tree& tangent,
         detail::Caller caller = SourceLine::current()) {
  auto call = detail::call_on_first(function, x);
  const detail::Derived derived =
      detail::record_jvp(call.flat(), detail::flatten(x), detail::flatten(tangent), caller.line);
  return std::pair{call.result(derived.result), call.result(derived.derivative)};
}

/// pair{function(x), the Pullback from a cotangent of that to a gradient}, by reverse mode.
template <class F, class Tree>
auto vjp(const F& function, const Tree& x, detail::Caller caller = SourceLine::current()) {
  auto call = detail::call_on_first(function, x);
  using Result = typename decltype(call)::Result;
  detail::Linearised linearised = detail::record_vjp(call.flat(), detail::flatten(x), caller.line);
  return std::pair{call.result(linearised.result), Pullback<Tree, Result>(x, std::move(linearised.pullback))};
}

/// The same values, which every derivative takes as constants.
template <class Tree>
Tree stop_gradient(const Tree& tree, detail::Caller caller = SourceLine::current()) {
  return detail::with_leaves(tree, detail::record_stop_gradient(detail::flatten(tree), caller.line));
}

/// `function`, with a gradient of one's own: backward(cotangent, result, x, rest...) returns that of `x`.
/// The rule also serves jvp and higher orders. Whatever is differentiated must be in `x`.
template <class F, class Backward>
CustomGradient<F, Backward> custom_gradient(F function, Backward backward,
                                            SourceLine line = SourceLine::current()) {
  return {std::move(function), std::move(backward), line};
}

}  // namespace weft

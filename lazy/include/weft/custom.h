#pragma once

#include <weft/detail/transform.h>
#include <weft/grad.h>

#include <functional>
#include <utility>

// Derivatives that do not go through a function's own steps. See also custom_gradient.
namespace weft {
namespace detail {

/// A user's rule. It takes the leaves of a tangent, of the result and of the argument.
using ForwardRule = std::function<FlatTree(const Leaves&, const Leaves&, const Leaves&)>;
/// A linear map, and the b for which the u with map(u) = b is wanted.
using LinearSolver = std::function<FlatTree(const TreeFunction& map, const Leaves& b)>;

/// Records `function` with `forward` as its rule, and returns the leaves of its result.
Leaves record_custom_jvp(const TreeFunction& function, const ForwardRule& forward, const FlatTree& x,
                         SourceLine line);
/// The leaves of `solution`, with the derivatives of a root of `function` or of a fixed point. An empty
/// `linear_solver` stands for weft's own.
Leaves record_custom_root(const TreeFunction& function, bool is_fixed_point, const FlatTree& solution,
                          const LinearSolver& linear_solver, SourceLine line);

/// Stands for weft's own solver of linear systems.
struct BuiltInLinearSolver {};

/// Behind custom_root and custom_fixed_point.
template <class F, class Tree, class Solve, class LinearSolve>
Tree solve_implicitly(bool is_fixed_point, const F& function, const Tree& guess, const Solve& solve,
                      [[maybe_unused]] const LinearSolve& linear_solve, SourceLine line) {
  const Tree solution = solve(function, guess);
  LinearSolver flat_solver;
  if constexpr (!std::same_as<LinearSolve, BuiltInLinearSolver>) {
    flat_solver = [&](const TreeFunction& flat_map, const Leaves& b) {
      const std::function<Tree(const Tree&)> map = [&](const Tree& u) {
        return with_leaves(solution, flat_map(flatten(u).leaves).leaves);
      };
      return flatten<Tree>(linear_solve(map, with_leaves(solution, b)));
    };
  }
  const auto flat = [&](const Leaves& x) { return flatten<Tree>(function(with_leaves(solution, x))); };
  return with_leaves(solution,
                     record_custom_root(flat, is_fixed_point, flatten(solution), flat_solver, line));
}

}  // namespace detail

/// A function that custom_jvp() has given a rule.
template <class F, class Forward>
class CustomJvp {
 public:
  using Transformed = F;  ///< Tells jit whose parameters the arguments convert to.

  /// Joins the two.
  CustomJvp(F function, Forward forward, SourceLine line)
      : function_(std::move(function)), forward_(std::move(forward)), line_(line) {}

  /// What the function returns.
  template <class Tree, class... Rest>
  auto operator()(const Tree& x, const Rest&... rest) const {
    auto call = detail::call_on_first(*function_, x, rest...);
    using Result = typename decltype(call)::Result;
    const auto rule = [&](const detail::Leaves& tangent, const detail::Leaves& result,
                          const detail::Leaves& argument) {
      return detail::flatten<Result>(std::as_const(*forward_)(
          detail::with_leaves(x, tangent), call.result(result), detail::with_leaves(x, argument), rest...));
    };
    return call.result(detail::record_custom_jvp(call.flat(), rule, detail::flatten(x), line_));
  }

 private:
  detail::Shared<F> function_;
  detail::Shared<Forward> forward_;
  SourceLine line_;
};

/// `function`, with a derivative of one's own: forward(tangent, result, x, rest...) returns the tangent of
/// the result, and is linear in that of `x`. Gradients and higher orders follow from it. Whatever is
/// differentiated must be in `x`.
template <class F, class Forward>
CustomJvp<F, Forward> custom_jvp(F function, Forward forward, SourceLine line = SourceLine::current()) {
  return {std::move(function), std::move(forward), line};
}

/// solve(residual, guess), which is to be a tree x of floats with residual(x) = 0. Its derivatives, by all
/// that `residual` captures, come from that equation, and never from the steps of `solve`. The residual has
/// the types and shapes of x.
///
/// Each derivative solves a linear system, and is NaN if that fails. linear_solve(map, b), if given, does so
/// instead: it returns the u with map(u) = b, where `map` is the residual's Jacobian or its transpose.
template <class F, class Tree, class Solve, class LinearSolve = detail::BuiltInLinearSolver>
Tree custom_root(const F& residual, const Tree& guess, const Solve& solve,
                 const LinearSolve& linear_solve = {}, detail::Caller caller = SourceLine::current()) {
  return detail::solve_implicitly(false, residual, guess, solve, linear_solve, caller.line);
}

/// The same for solve(step, guess), which is to be an x with step(x) = x. The residual is x - step(x).
template <class F, class Tree, class Solve, class LinearSolve = detail::BuiltInLinearSolver>
Tree custom_fixed_point(const F& step, const Tree& guess, const Solve& solve,
                        const LinearSolve& linear_solve = {}, detail::Caller caller = SourceLine::current()) {
  return detail::solve_implicitly(true, step, guess, solve, linear_solve, caller.line);
}

}  // namespace weft

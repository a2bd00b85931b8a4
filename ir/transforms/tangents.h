#pragma once

#include "ir/expr.h"

// The derivative of each op without regions is stated once, as its tangent. A rule may compute anything from
// the operands and the result, but applies to tangents only the linear ops that transposes.cpp knows. Reverse
// mode runs those backwards.
namespace weft::ir::autodiff {

/// One application of an op.
struct Application {
  const Operation& operation;
  Exprs x;   ///< The operands.
  Exprs dx;  ///< Their tangents, of which some but not all may be empty.
  Expr y;    ///< The result, which is floating or complex.
};

/// The tangent of the result, with its type.
Expr tangent_of(Application at);

/// The tangents of the `results` of a composite that has several. `at.y` is not read. That of an integer is
/// empty.
Exprs tangents_of(Application at, const Exprs& results);

/// The tangent of log(sigmoid(x)). By the chain rule it would divide by a sigmoid that may have underflowed.
Expr log_sigmoid_tangent(Expr x, Expr dx);

/// `x`, within the range outside which a bell curve and all its derivatives are 0 in every type.
inline Expr within_bell(Expr x) {
  constexpr double edge = 40;
  return where(less(edge, x), edge, where(less(x, -edge), -edge, x));
}
/// exp(-sharpness x^2).
inline Expr bell(Expr x, double sharpness) { return exp(x * x * -sharpness); }

/// Its part for elementwise ops and composites. The tangent may still need a broadcast.
Expr elementwise_tangent(const Application& at);
/// The same where the result or the first operand is complex.
Expr complex_tangent(const Application& at);
/// Its part for the special functions.
Expr special_tangent(const Application& at);
/// Its part for the reductions and the scatters.
Expr reduction_tangent(const Application& at);
/// Its part for softmax, the norms and attention.
Expr network_tangent(const Application& at);
/// Its part for the composites on square matrices.
Expr factorisation_tangent(const Application& at);
/// The part of tangents_of for Op::lu, whose results are `y`.
Exprs lu_tangents(const Application& at, const Exprs& y);
/// Likewise for Op::qr.
Exprs qr_tangents(const Application& at, const Exprs& y);

/// What the op `solve` takes for the transpose of the matrices that it takes `a` for.
Expr transposed_system(Op solve, Expr a);

/// The inverses of square matrices.
Expr inverse(Expr a);

/// The derivative of the determinant by each element of square f64 or c128 matrices, in O(n^3). Nothing
/// divides by a small pivot, so the formula's own derivatives are right at singular matrices too.
Expr cofactors(Expr a);

}  // namespace weft::ir::autodiff

// An op that reads one triangle of a matrix has derivatives by that triangle alone.
#include <cmath>

#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

// Masks for the elements of square matrices.
struct Square {
  explicit Square(Expr matrix)
      : rows(matrix.positions(matrix.extent(-1), 0, 2)), columns(matrix.positions(matrix.extent(-1), 1, 2)) {}

  [[nodiscard]] Expr diagonal() const { return equal(rows, columns); }
  [[nodiscard]] Expr triangle(bool lower, bool with_diagonal) const {
    return op(with_diagonal ? Op::less_equal : Op::less, lower ? Exprs{columns, rows} : Exprs{rows, columns});
  }

  Expr rows;
  Expr columns;
};

Expr inverse(Expr a) { return op(Op::solve, {a, cast(Square(a).diagonal(), a.dtype())}); }

Expr trace_of_product(Expr a, Expr b) { return sum(matrix_transpose(a) * b, {a.rank() - 2, a.rank() - 1}); }

// det(a) inv(a), which stays accurate however near `a` is to singular, since the small pivot cancels. An
// exactly singular matrix is nudged off in both directions. The adjugate is a polynomial, so the mean of the
// two is wrong by the square of the nudge, which is one rounding.
Expr adjugate(Expr a, Expr determinant) {
  const AxisList last{a.rank() - 2, a.rank() - 1};
  const Square square(a);
  const Expr place = cast(square.rows * a.integer(a.extent(-1)) + square.columns + 1, a.dtype());
  const Expr irregular = op(Op::sin, {place * place});
  const Expr largest = op({.op = Op::reduce_max, .ints = last}, {op(Op::abs, {a})});
  const Expr size = where(less(0, largest), largest, 1) * std::ldexp(1.0, a.dtype() == f32 ? -12 : -26);
  const Expr nudge =
      unsqueeze(op(Op::stop_gradient, {where(equal(determinant, 0), size, 0)}), last) * irregular;
  const auto at = [&](Expr matrix) { return unsqueeze(op(Op::det, {matrix}), last) * inverse(matrix); };
  return 0.5 * at(a + nudge) + 0.5 * at(a - nudge);
}

Expr solve_tangent(const Application& at) {
  Expr da = at.dx[0];
  if (at.operation.op == Op::solve_triangular)
    da = where(Square(at.x[0]).triangle(at.operation.ints[0] != 0, at.operation.ints[1] == 0), da, 0);
  return op(at.operation, {at.x[0], at.dx[1] - matmul(da, at.y)});
}

// With a = l l', inv(l) da inv(l)' is m + m' for the lower triangular m = inv(l) dl.
Expr cholesky_tangent(Expr factor, Expr da) {
  const Square square(factor);
  const Expr below = square.triangle(true, false);
  const auto divide = [&](Expr x) { return op({.op = Op::solve_triangular, .ints = {1, 0}}, {factor, x}); };
  const Expr whitened = divide(matrix_transpose(divide(where(below, da, matrix_transpose(da)))));
  return matmul(factor, where(below, whitened, where(square.diagonal(), 0.5 * whitened, 0)));
}

}  // namespace

Expr factorisation_tangent(const Application& at) {
  const Expr a = at.x[0];
  const Expr da = at.dx[0];
  switch (at.operation.op) {
    case Op::det:
      return trace_of_product(adjugate(a, at.y), da);
    case Op::slogdet:  // The sign comes first, and is constant.
      return pad(unsqueeze(trace_of_product(inverse(a), da), {a.rank() - 2}), a.rank() - 2, 1, 0);
    case Op::cholesky:
      return cholesky_tangent(at.y, da);
    default:
      return solve_tangent(at);
  }
}

}  // namespace weft::ir::autodiff

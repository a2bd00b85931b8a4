// An op that reads one triangle of a matrix has derivatives by that triangle alone.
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

// The weights are f64, in which a determinant itself is computed.
Expr weighted_sum(Expr weights, Expr da) {
  return sum(cast(weights, da.dtype()) * da, {da.rank() - 2, da.rank() - 1});
}

Expr solve_tangent(const Application& at) {
  Expr da = at.dx[0];
  if (at.operation.op == Op::solve_triangular)
    da = where(Square(at.x[0]).triangle(at.operation.lower(), !at.operation.unit()), da, 0);
  return op(at.operation, {at.x[0], at.dx[1] - matmul(da, at.y)});
}

// With a = l l', inv(l) da inv(l)' is m + m' for the lower triangular m = inv(l) dl.
// A finite element of l depends only on finite ones. So the identity stands in for the others, and they get
// their NaN at the end, where it is dropped with them.
Expr cholesky_tangent(Expr result, Expr da) {
  const Square square(result);
  const Expr below = square.triangle(true, false);
  const Expr finite = is_finite(result);
  const Expr factor =
      where(square.triangle(true, true), where(finite, result, cast(square.diagonal(), result.dtype())), 0);
  const auto divide = [&](Expr x) { return op({.op = Op::solve_triangular, .ints = {1, 0}}, {factor, x}); };
  const Expr whitened = divide(matrix_transpose(divide(where(below, da, matrix_transpose(da)))));
  const Expr tangent = matmul(factor, where(below, whitened, where(square.diagonal(), 0.5 * whitened, 0)));
  return tangent * where(finite, result.filled(1), not_a_number);
}

}  // namespace

Expr factorisation_tangent(const Application& at) {
  const Expr a = at.x[0];
  const Expr da = at.dx[0];
  switch (at.operation.op) {
    case Op::det:
      return weighted_sum(cofactors(cast(a, f64)), da);
    case Op::slogdet:  // The sign comes first, and is constant.
      return pad(unsqueeze(weighted_sum(matrix_transpose(inverse(cast(a, f64))), da), {a.rank() - 2}),
                 a.rank() - 2, 1, 0);
    case Op::cholesky:
      return cholesky_tangent(at.y, da);
    default:
      return solve_tangent(at);
  }
}

}  // namespace weft::ir::autodiff

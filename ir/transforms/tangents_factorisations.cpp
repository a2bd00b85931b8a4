// An op that reads one triangle of a matrix has derivatives by that triangle alone.
#include "ir/matrices.h"
#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

constexpr Triangle below_diagonal = unit_lower_triangle;

// The weights have double precision, in which a determinant itself is computed.
Expr weighted_sum(Expr weights, Expr da) {
  return sum(cast(weights, da.dtype()) * da, {da.rank() - 2, da.rank() - 1});
}

// With t = trace(inv(a) da), the logarithm changes by the real part of t, and the sign turns by the other.
Expr slogdet_tangent(const Application& at) {
  const Expr a = at.x[0];
  const int last = a.rank() - 2;
  const Expr t =
      unsqueeze(weighted_sum(matrix_transpose(inverse(cast(a, double_type(a.dtype())))), at.dx[0]), {last});
  if (!is_complex(a.dtype())) return pad(t, last, 1, 0);
  return concatenate({make_complex({}, imag(t)) * slice(at.y, last, 0, 1), cast(real(t), t.dtype())}, last);
}

Expr diagonal_number(Expr diagonals, int number) { return slice(diagonals, diagonals.rank() - 1, number, 1); }

// The corners meet no element of `x`, whatever they hold.
Expr tridiagonal_product(Expr diagonals, Expr x) {
  if (!diagonals) return {};
  const Expr each = x.positions(x.extent(-2), 0, 2);
  const Expr before = where(equal(each, 0), 0, diagonal_number(diagonals, 0));
  const Expr behind = where(equal(each, x.integer(x.extent(-2) - 1)), 0, diagonal_number(diagonals, 2));
  return before * shifted_rows(x, true) + diagonal_number(diagonals, 1) * x + behind * shifted_rows(x, false);
}

Expr solve_tangent(const Application& at) {
  Expr da = at.dx[0];
  if (at.operation.op == Op::solve_triangular) da = triangle_of(da, Triangle::of(at.operation));
  const Expr moved =
      at.operation.op == Op::tridiagonal_solve ? tridiagonal_product(da, at.y) : matmul(da, at.y);
  return op(at.operation, {at.x[0], at.dx[1] - moved});
}

// With a = l l', inv(l) da inv(l)' is m + m' for the lower triangular m = inv(l) dl.
// A finite element of l depends only on finite ones. So the identity stands in for the others, and they get
// their NaN at the end, where it is dropped with them.
Expr cholesky_tangent(Expr result, Expr da) {
  const Expr below = in_triangle(result, below_diagonal);
  const Expr finite = is_finite(result);
  const Expr factor = triangle_of(where(finite, result, identity_of(result)), lower_triangle);
  const auto divide = [&](Expr x) { return triangular_solve(factor, x, lower_triangle); };
  if (is_complex(da.dtype()))
    da = where(below, da, cast(real(da), da.dtype()));  // The diagonal counts as real.
  const Expr whitened = divide(adjoint(divide(where(below, da, adjoint(da)))));
  const Expr halved = where(on_diagonal(result), cast(0.5 * real(whitened), da.dtype()), 0);
  return matmul(factor, where(below, whitened, halved)) * where(finite, result.filled(1), not_a_number);
}

// The columns that a complete q adds are e2 + y z', where y = q1 - e1 and z = y2 inv(y1). Here e is the
// identity, and 1 and 2 mark the first k rows or columns and the others. That follows from q = 1 - v t v'.
Expr completion_tangent(Expr q, Expr dq) {
  const int down = q.rank() - 2;
  const Size k = q.extent(-1);
  const auto first = [&](Expr x) { return slice(x, down, 0, k); };
  const auto others = [&](Expr x) { return slice(x, down, k, x.extent(-2) - k); };
  const Expr y = q - identity_of(q);
  const auto over_y1 = [&](Expr x) { return op(Op::solve, {adjoint(first(y)), adjoint(x)}); };
  const Expr turned_z = over_y1(others(y));
  return matmul(dq, turned_z) + matmul(y, over_y1(others(dq) - matmul(adjoint(turned_z), first(dq))));
}

}  // namespace

Expr factorisation_tangent(const Application& at) {
  switch (at.operation.op) {
    case Op::det:
      return weighted_sum(cofactors(cast(at.x[0], double_type(at.y.dtype()))), at.dx[0]);
    case Op::slogdet:
      return slogdet_tangent(at);
    case Op::cholesky:
      return cholesky_tangent(at.y, at.dx[0]);
    default:
      return solve_tangent(at);
  }
}

// In the square that holds the diagonal, inv(l) da inv(u) is inv(l) dl below it, and du inv(u) elsewhere. The
// rest of a tall or a wide matrix then follows from da = dl u + l du.
Exprs lu_tangents(const Application& at, const Exprs& y) {
  const Expr da = rows_in_order(at.dx[0], y[2]);
  const Size height = da.extent(-2);
  const Size width = da.extent(-1);
  const Size k = min(height, width);
  const Expr square = corner_of(y[0], k, k);
  const auto over_l = [&](Expr x) { return triangular_solve(square, x, unit_lower_triangle); };
  const auto over_u = [&](Expr x) { return triangular_solve_right(square, x, upper_triangle); };
  const Expr both = over_u(over_l(corner_of(da, k, k)));
  const Expr dl =
      matmul(triangle_of(square, below_diagonal) + identity_of(square), triangle_of(both, below_diagonal));
  const Expr du = matmul(triangle_of(both, upper_triangle), triangle_of(square, upper_triangle));
  Expr tangent = where(in_triangle(square, below_diagonal), dl, du);

  const int down = da.rank() - 2;
  if (width != k) {
    const auto right = [&](Expr x) { return slice(slice(x, down, 0, k), down + 1, k, width - k); };
    tangent = concatenate({tangent, over_l(right(da) - matmul(dl, right(y[0])))}, down + 1);
  }
  if (height != k) {
    const auto bottom = [&](Expr x) { return slice(slice(x, down + 1, 0, k), down, k, height - k); };
    tangent = concatenate(
        {tangent, pad(over_u(bottom(da) - matmul(bottom(y[0]), du)), down + 1, 0, width - k)}, down);
  }
  return {tangent, {}, {}};
}

// q' da inv(r) is the sum of q' dq, which is skew, and dr inv(r), which is upper triangular with a real
// diagonal.
Exprs qr_tangents(const Application& at, const Exprs& y) {
  const Expr da = at.dx[0];
  const Size height = da.extent(-2);
  const Size k = min(height, da.extent(-1));
  const Expr q = corner_of(y[0], height, k);
  const Expr r = corner_of(y[1], k, da.extent(-1));
  const Expr divided = triangular_solve_right(corner_of(r, k, k), corner_of(da, height, k), upper_triangle);
  const Expr projected = matmul(adjoint(q), divided);
  const Expr below = triangle_of(projected, below_diagonal);
  Expr skew = below - adjoint(below);
  if (is_complex(da.dtype())) skew = skew + where(on_diagonal(skew), make_complex({}, imag(projected)), 0);
  const Expr dq = divided + matmul(q, skew - projected);
  const Expr dr =
      triangle_of(k == da.extent(-1) ? matmul(projected - skew, r) : matmul(adjoint(q), da) - matmul(skew, r),
                  upper_triangle);
  if (!at.operation.complete() || height == k) return {dq, dr};
  const int down = da.rank() - 2;
  return {concatenate({dq, completion_tangent(q, dq)}, down + 1), pad(dr, down, 0, height - k)};
}

Expr transposed_system(Op solve, Expr a) {
  if (solve != Op::tridiagonal_solve) return matrix_transpose(a);
  return concatenate({shifted_rows(diagonal_number(a, 2), true), diagonal_number(a, 1),
                      shifted_rows(diagonal_number(a, 0), false)},
                     a.rank() - 1);
}

}  // namespace weft::ir::autodiff

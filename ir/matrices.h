#pragma once

#include "ir/expr.h"

// Formulas on batches of matrices, which expansions and derivatives share.
namespace weft::ir::formula {

/// Whether `op` solves a system: its first operand stands for a matrix, and it is linear in its second.
constexpr bool is_solve(Op op) {
  return op == Op::solve || op == Op::solve_triangular || op == Op::tridiagonal_solve;
}

/// One triangle of a matrix.
struct Triangle {
  bool lower = false;
  bool unit_diagonal = false;  ///< Its diagonal counts as ones, and so is no part of it.

  /// Reads it from a solve_triangular.
  static Triangle of(const Operation& solve) { return {solve.lower(), solve.unit()}; }
  /// The solve_triangular with it.
  [[nodiscard]] Operation operation() const {
    return {.op = Op::solve_triangular, .ints = {lower ? 1 : 0, unit_diagonal ? 1 : 0}};
  }
  /// Where it lies in the transpose.
  [[nodiscard]] Triangle turned() const { return {!lower, unit_diagonal}; }
};
inline constexpr Triangle upper_triangle{};                                           ///< With its diagonal.
inline constexpr Triangle lower_triangle{.lower = true};                              ///< Likewise.
inline constexpr Triangle unit_lower_triangle{.lower = true, .unit_diagonal = true};  ///< Without.

/// The conjugate transpose.
inline Expr adjoint(Expr x) { return conj(matrix_transpose(x)); }
/// The leading axes of `x`, followed by `last`.
Shape with_last_axes(Expr x, const Shape& last);
/// The shape of the solution for matrices `a` and right sides `b`, whose batches broadcast.
Shape solution_shape(Expr a, Expr b);

/// Bools for one matrix of `x`, which are true on its diagonal.
Expr on_diagonal(Expr x);
/// Likewise, in `triangle`.
Expr in_triangle(Expr x, Triangle triangle);
/// `x` with zeros outside `triangle`.
Expr triangle_of(Expr x, Triangle triangle);
/// One matrix of the type of those of `x`, with ones on its diagonal.
Expr identity_of(Expr x);

/// The first `height` rows and `width` columns.
Expr corner_of(Expr x, const Size& height, const Size& width);
/// `x` with each row moved `down` by one, or else up. Zeros come in.
Expr shifted_rows(Expr x, bool down);
/// The rows of `x` in an `order`, which is i64[..., rows]. The batches broadcast.
Expr rows_in_order(Expr x, Expr order);
/// What `x` is a matrix_transpose of, or else nothing.
Expr untransposed(Expr x);

/// The x for which `triangle` of `a`, times x, is `b`.
inline Expr triangular_solve(Expr a, Expr b, Triangle triangle) { return op(triangle.operation(), {a, b}); }
/// The x for which x times `triangle` of `a` is `b`.
Expr triangular_solve_right(Expr a, Expr b, Triangle triangle);

}  // namespace weft::ir::formula

#pragma once

#include <optional>

#include "ir/passes/factorisations/expand.h"

// Each algorithm has three forms.
//  - For small constant sides it is straight-line and branch-free, so that in a loop it unrolls into
//  registers
//    and runs in lanes across a batch.
//  - Up to the width of a panel it is a scan with a step for each column, so that neither the graph nor the
//    compile grows with the side.
//  - Beyond that, or for symbolic sides, it is a scan over such panels, with most of its work in a matmul. A
//  step
//    cannot change its shapes, so it multiplies the finished part too, and drops that.
//
// A row, a column or an element keeps both axes, so it broadcasts against its matrix. Positions are integers
// as wide as the elements, so both fill the same lanes.
namespace weft::ir::formula::factorisation {

inline constexpr int rows = -2;     ///< An axis, counted from the end.
inline constexpr int columns = -1;  ///< Likewise.

// ---- Parts of matrices ----

DType position_type(Expr x);                                    ///< That of positions in `x`.
Expr positions(Expr x, int axis);                               ///< Those along an axis.
Expr at(Expr x, int axis, int position);                        ///< One row or column.
Expr at(Expr x, int axis, Expr first, const Size& length = 1);  ///< Some, at a position that is data.
Expr after(Expr x, int axis, int count);                        ///< All but the first `count`.
Expr with_part(Expr x, int axis, Expr first, Expr piece);       ///< `x` with some replaced.
Expr join(const Exprs& pieces, int axis);                       ///< The pieces end to end.
Expr after_zeros(Expr row, int count);                          ///< A row with so many zeros in front.
Expr reduce_rows(Op reduction, Expr x);                         ///< One row of them all.
/// What pivots are chosen by: as in LAPACK, the sum of the magnitudes of the parts.
Expr pivot_size(Expr x);

// ---- Straight-line code ----

/// Whether the code for the matrices `a` is to be straight-line.
bool unrolls(Expr a);
/// Whether that code is to take `operands` item by item. The first has the matrices to factorise.
bool runs_by_item(const Exprs& operands);
/// The matrices or vectors that `body` makes of `operands`, all in one kernel with the batch across lanes.
Exprs by_item(const Exprs& operands, const RegionBody& body);
/// That if they run by item, and otherwise just `body`.
Exprs straight_line(const Exprs& operands, const RegionBody& body);

// ---- Loops ----

/// The rows of `x` as a sequence.
Expr unstack_rows(Expr x);
/// The way back.
Expr stack_rows(Expr sequence);
/// A scan on `operands`, which are its carries and then its sequences. `step` also gets its position, last.
Exprs loop(const Size& steps, int carries, Exprs operands, bool reverse, const RegionBody& step);

// ---- Panels ----

/// The width of the panels for the matrices `a`, unless one would do.
std::optional<std::int64_t> panel_width(Expr a);
/// `x` with zeros after it, up to a multiple of `width` along `axis`.
Expr padded(Expr x, int axis, std::int64_t width);
/// The same along both axes of square matrices, with ones on the new part of the diagonal.
Expr padded_by_identity(Expr a, std::int64_t width);
/// The rows of `x`, which is padded, as a sequence of blocks.
Expr unstack_blocks(Expr x, std::int64_t width);

// ---- The algorithms, each in the form that suits its operands ----

/// Op::solve_triangular.
Expr substitute(Expr a, Expr b, Triangle triangle);
/// Its straight-line form. `entry` gives single elements of the triangle, and `solution` starts as the rows
/// of the right side.
Expr substitute_unrolled(const std::function<Expr(int, int)>& entry, Exprs solution, Triangle triangle);
/// Op::solve.
Expr solve_square(Expr a, Expr b);
/// The pivots of matrices that unroll. Each is negated if its row was swapped in, so their product is the
/// determinant.
Exprs signed_pivots_unrolled(Expr a);
/// Op::lu.
Exprs factorise_lu(Expr a);
/// Op::det or Op::slogdet.
Expr determinant(Op op, Expr a);
/// Op::cholesky.
Expr factorise_cholesky(Expr a);
/// Op::qr.
Exprs factorise_qr(Expr a, bool complete);
/// Op::tridiagonal_solve, which has one form.
Expr solve_tridiagonal(Expr diagonals, Expr b);

}  // namespace weft::ir::formula::factorisation

#pragma once

#include "ir/matrices.h"

// What the spectral formulas share. A row, a column or an element keeps both axes, so that it broadcasts
// against its matrix. Positions are i32.
namespace weft::ir::formula::spectra {

inline constexpr int down = -2;    ///< The axis along a column.
inline constexpr int across = -1;  ///< The axis along a row.

/// Whether the sides of `a` are constants, and so short that a batch can run in lanes.
bool is_small(Expr a);
/// Whether `a` is small, but so wide that what a second loop on a part of it saves repays that code.
bool repays_halving(Expr a);
/// 0, 1, 2... along `axis` of `x`, with the rank of `x`.
Expr places(Expr x, int axis);
/// The last of those.
Expr last_place(Expr x, int axis);
/// `x` reduced along `axis`.
Expr fold(Op reduction, Expr x, int axis);
/// Each matrix of `x` reduced to one element.
Expr fold(Op reduction, Expr x);
/// The row or column at a `place` of rank 0, or `count` of them from there on.
Expr line_at(Expr x, int axis, Expr place, const Size& count = 1);
/// All rows or columns from the `first` on.
Expr lines_from(Expr x, int axis, const Size& first);
/// `x` with one or more other `lines` there.
Expr with_line(Expr x, int axis, Expr place, Expr lines);
/// The rows of `x` that a column of places names, which may differ between matrices.
Expr rows_at(Expr x, Expr chosen);
/// The elements of `x` at places that broadcast together.
Expr elements_at(Expr x, Expr row, Expr column);
/// For each row of `x`, the one that lies `offset` further down, or else the nearest.
Expr neighbours(Expr x, int offset);
/// The diagonal of square matrices, as a column.
Expr diagonal_of(Expr x);
/// What lies before that in each row, which is 0 in the first.
Expr subdiagonal_of(Expr x);
/// An identity for each matrix of `x`, of its dtype.
Expr identities(Expr x, const Size& height, const Size& width);
/// The Hermitian matrices with the lower triangle of `x`, and the real part of its diagonal.
Expr from_lower_triangle(Expr x);
/// A row, a column or a matrix as a vector.
inline Expr as_vector(Expr x) { return merge_axes(x, x.rank() - 2, x.rank() - 1); }
/// matmul, but never in tiles if `a` is small, since those would take the lanes from a batch.
Expr multiply(Expr a, Expr b);

/// `x` times a real `factor`.
Expr scaled(Expr x, Expr factor);
/// The greater magnitude of the two parts, which neither overflows nor takes a root.
Expr rough_abs(Expr x);
/// The greatest of those in each matrix. It is 0 for an empty one.
Expr greatest_in(Expr x);
/// The i32 floor(log2(x)) of a positive float. What is not normal has that of the least normal, less 1.
Expr exponent_of(Expr x);
/// 2 to an i32 power, which must be a normal number of `dtype`.
Expr power_of_two(Expr exponent, DType dtype);
/// The gap between 1 and the next number of the type of `x`.
double spacing(Expr x);

/// What the step of a loop is given.
struct Step {
  Exprs carries;
  Exprs slices;
  Exprs captures;
  Expr place;  ///< Of the step.
};
/// Adds the next carries of a step, and then its outputs.
using StepBody = std::function<Exprs(const Step&)>;
/// The operands of a scan.
struct Pass {
  Size steps;
  Exprs carries;
  Exprs sequences{};
  Exprs captures{};
  bool reverse = false;
};
/// Adds a scan, and gives its last carries and its outputs.
Exprs run_pass(const Pass& pass, const StepBody& step);
/// Adds a loop over the places from 0 to the greatest `last` of any matrix, and gives its last carries. A
/// step must leave a matrix as it is beyond its own.
Exprs run_to(Expr last, const Exprs& carries, const Exprs& captures, const StepBody& step);
/// Adds a loop of at most `limit` steps, which goes on while any matrix `is_busy`, and gives its last
/// carries. A step must leave the other matrices as they are.
Exprs iterate(const Size& limit, const Exprs& carries, const std::function<Expr(const Exprs&)>& is_busy,
              const RegionBody& step);

}  // namespace weft::ir::formula::spectra

// Reflections from both sides make the matrix real and bidiagonal, and rotations then make it diagonal.
#include "ir/spectra/band.h"
#include "ir/spectra/conventions.h"
#include "ir/spectra/divide.h"
#include "ir/spectra/matrices.h"
#include "ir/spectra/panels.h"
#include "ir/spectra/reflections.h"
#include "ir/spectra/spectra.h"

namespace weft::ir::formula::spectra {
namespace {

Exprs bidiagonal_step(const Step& step) {
  const Reflection left = Reflection::clearing(line_at(step.carries[0], across, step.place), step.place);
  const Expr a = left.undone_on(step.carries[0]);
  const Reflection right = Reflection::clearing(adjoint(line_at(a, down, step.place)), step.place + 1);
  return {right.applied_after(a), left.vector, left.weight, right.vector, right.weight};
}

// `x` cut or padded with zeros to these sides.
Expr resized(Expr x, const Size& height, const Size& width) {
  for (const auto& [axis, length] : {std::pair{x.rank() + down, height}, {x.rank() + across, width}}) {
    if (!provably_at_most(length, x.extent(axis))) x = pad(x, axis, 0, length);
    x = slice(x, axis, 0, length);
  }
  return x;
}

// The left vectors, the values and the right vectors of matrices that are no wider than high.
Exprs tall_triplets(ScaledMatrices& problem, bool complete) {
  const Expr a = problem.matrices();
  const Size height = a.extent(down);
  const Size width = a.extent(across);
  const Reduction reduced =
      is_large(a) ? Reduction::of(bidiagonal_in_panels(a)) : reduce_by_reflections(a, width, bidiagonal_step);
  const Expr turned = matrix_transpose(resized(real(reduced.form), width, width));
  const Band band =
      (is_large(a) ? divide_bidiagonal : diagonalise_bidiagonal)(diagonal_of(turned), subdiagonal_of(turned));
  problem.fail_where(band.is_coupled());

  const Expr order = ascending_order(-abs(band.diagonal));
  const Expr values = rows_at(band.diagonal, order);
  const auto as_columns = [&](Expr rows) { return cast(matrix_transpose(rows), a.dtype()); };
  const Expr left = rows_at(band.bases[1], order);
  Expr u = resized(as_columns(where(less(values, 0), -left, left)), height, complete ? height : width);
  if (complete) u = where(less(places(u, across), u.integer(width, i32)), u, identities(u, height, height));
  return {reflected(reduced.sides[0], u), as_vector(abs(values)),
          reflected(reduced.sides[1], as_columns(rows_at(band.bases[0], order)))};
}

}  // namespace

Exprs singular_triplets(Expr a, bool complete) {
  const Size height = a.extent(down);
  const Size width = a.extent(across);
  const Size count = min(height, width);
  // One of two matrices with these sides. Symbolic sides may leave open which.
  const auto by_shape = [&](Expr if_tall, Expr if_wide, const Size& rows, const Size& columns) {
    if (provably_at_most(width, height)) return resized(if_tall, rows, columns);
    if (provably_at_most(height, width)) return resized(if_wide, rows, columns);
    return where(less_equal(a.integer(width), a.integer(height)), resized(if_tall, rows, columns),
                 resized(if_wide, rows, columns));
  };
  ScaledMatrices problem(by_shape(a, adjoint(a), max(height, width), count));
  const Exprs tall = tall_triplets(problem, complete);
  const Exprs usual = usual_triplets(by_shape(tall[0], tall[2], height, complete ? height : count), tall[1],
                                     by_shape(tall[2], tall[0], width, complete ? width : count));
  return {problem.vectors(usual[0]), problem.values(usual[1]), problem.vectors(usual[2])};
}

}  // namespace weft::ir::formula::spectra

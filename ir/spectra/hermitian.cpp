// Reflections make the matrix real and tridiagonal, and rotations then make it diagonal.
#include "ir/spectra/band.h"
#include "ir/spectra/conventions.h"
#include "ir/spectra/divide.h"
#include "ir/spectra/matrices.h"
#include "ir/spectra/panels.h"
#include "ir/spectra/reflections.h"
#include "ir/spectra/spectra.h"

namespace weft::ir::formula::spectra {
namespace {

// h' a h is one update of rank 2, since a is Hermitian.
Exprs tridiagonal_step(const Step& step) {
  const Expr a = step.carries[0];
  const auto [v, weight] = Reflection::clearing(line_at(a, across, step.place), step.place + 1);
  const Expr image = weight * adjoint(fold(Op::reduce_sum, conj(v) * a, down));
  const Expr w = image - v * (weight * 0.5 * fold(Op::reduce_sum, conj(image) * v, down));
  return {a - v * adjoint(w) - w * adjoint(v), v, weight};
}

}  // namespace

Exprs hermitian_eigenpairs(Expr a) {
  ScaledMatrices problem(from_lower_triangle(a));
  // The last coupling needs no reflection, unless to make it real.
  const Size steps = max(a.extent(down) - (is_complex(a.dtype()) ? 1 : 2), 0);
  const Reduction reduced = is_large(a) ? Reduction::of(tridiagonal_in_panels(problem.matrices()))
                                        : reduce_by_reflections(problem.matrices(), steps, tridiagonal_step);
  const Expr tridiagonal = real(reduced.form);
  const Band band = (is_large(a) ? divide_symmetric : diagonalise_symmetric)(diagonal_of(tridiagonal),
                                                                             subdiagonal_of(tridiagonal));
  problem.fail_where(band.is_coupled());

  const Expr order = ascending_order(band.diagonal);
  const Expr vectors =
      reflected(reduced.sides[0], cast(matrix_transpose(rows_at(band.bases[0], order)), a.dtype()));
  return {problem.values(as_vector(rows_at(band.diagonal, order)) + 0),
          problem.vectors(with_usual_phases(vectors))};
}

}  // namespace weft::ir::formula::spectra

#include "ir/spectra/reflections.h"

#include "ir/spectra/matrices.h"
#include "ir/spectra/panels.h"

namespace weft::ir::formula::spectra {
namespace {

Expr nan_where(Expr flags, Expr x) {
  if (!is_complex(x.dtype())) return where(flags, not_a_number, x);
  return make_complex(nan_where(flags, real(x)), nan_where(flags, imag(x)));
}

// In two halves, since the whole power may be out of range.
Expr shifted_by(Expr x, Expr exponent) {
  const DType dtype = real_type(x.dtype());
  const Expr half = op(Op::shift_right, {exponent, exponent.filled(1)});
  return scaled(scaled(x, power_of_two(half, dtype)), power_of_two(exponent - half, dtype));
}

}  // namespace

WorkingRange WorkingRange::of(Expr x) {
  return real_type(x.dtype()) == f64 ? WorkingRange{400, 1, 0x1p-900} : WorkingRange{40, 0x1p-10, 0x1p-100};
}

ScaledMatrices::ScaledMatrices(Expr a) {
  const Expr greatest = greatest_in(a);
  has_failed_ = ~is_finite(greatest);
  exponent_ = WorkingRange::of(a).top - exponent_of(greatest);
  matrices_ = where(has_failed_, 0, shifted_by(a, exponent_));
}

Expr ScaledMatrices::values(Expr found) const {
  return nan_where(as_vector(has_failed_), shifted_by(found, as_vector(-exponent_)));
}

Expr ScaledMatrices::vectors(Expr found) const { return nan_where(has_failed_, found); }

Reflection Reflection::from_head(Expr head, Expr squares) {
  const Expr vanishes = less(squares, WorkingRange::of(head).vanishing);
  const Expr length = sqrt(squares);
  // The sign that cancels nothing.
  const Expr image = where(less(real(head), 0), length, -length);
  const Expr gap = head - cast(image, head.dtype());
  const Expr weight =
      is_complex(gap.dtype()) ? make_complex(real(gap) / -image, imag(gap) / -image) : gap / -image;
  const Expr factor = is_complex(gap.dtype()) ? scaled(conj(gap), 1 / squared_abs(gap)) : 1 / gap;
  return {where(vanishes, 0, factor), where(vanishes, 0, weight)};
}

Reflection Reflection::clearing(Expr column, Expr pivot) {
  const Expr place = places(column, down);
  const Expr part = where(less(place, pivot), 0, column);
  const Expr is_pivot = equal(place, pivot);
  const auto [factor, weight] = from_head(line_at(part, down, minimum(pivot, last_place(column, down))),
                                          fold(Op::reduce_sum, squared_abs(part), down));
  return {where(is_pivot, 1, part * factor), weight};
}

Expr Reflection::times(Expr x) const {
  return x - vector * (weight * fold(Op::reduce_sum, conj(vector) * x, down));
}

Expr Reflection::applied_after(Expr x) const {
  const Expr row = matrix_transpose(vector);
  return x - (weight * fold(Op::reduce_sum, x * row, across)) * conj(row);
}

Expr reflected(const Reflection& sequence, Expr x) {
  if (is_large(x)) return reflected_in_panels(sequence, x);
  const Pass pass{sequence.vector.extent(0), {x}, {sequence.vector, sequence.weight}, {}, true};
  return run_pass(pass,
                  [](const Step& step) {
                    return Exprs{Reflection{step.slices[0], step.slices[1]}.times(step.carries[0])};
                  })
      .front();
}

}  // namespace weft::ir::formula::spectra

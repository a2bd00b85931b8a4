#include "ir/spectra/reflections.h"

#include <ranges>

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

Expr reflected(const Reflections& sequences, Expr x) {
  if (is_large(x)) return reflected_in_panels(sequences.front(), x);  // Only small matrices have several.
  const auto step = [](const Step& each) {
    return Exprs{Reflection{each.slices[0], each.slices[1]}.times(each.carries[0])};
  };
  for (const auto& [vectors, weights] : sequences | std::views::reverse) {
    const Size skipped = x.extent(down) - vectors.extent(down);
    const Expr rows =
        run_pass({vectors.extent(0), {lines_from(x, down, skipped)}, {vectors, weights}, {}, true}, step)
            .front();
    x = skipped == 0 ? rows : concatenate({slice(x, x.rank() + down, 0, skipped), rows}, x.rank() + down);
  }
  return x;
}

Reduction Reduction::of(const Exprs& results) {
  Reduction reduction{results[0], {}};
  for (std::size_t i = 1; i < results.size(); i += 2)
    reduction.sides.push_back({{results[i], results[i + 1]}});
  return reduction;
}

Reduction reduce_by_reflections(Expr a, const Size& steps, const StepBody& step) {
  const bool halves = repays_halving(a);
  const Size taken = halves ? floor_div(a.extent(across), 2) : steps;
  Reduction reduction = Reduction::of(run_pass({taken, {a}}, step));
  if (!halves) return reduction;

  const Reduction rest = reduce_by_reflections(
      lines_from(lines_from(reduction.form, down, taken), across, taken), steps - taken, step);
  reduction.form = op({.op = Op::update_slice, .ints = {a.rank() + down}},
                      {reduction.form, a.integer(taken), a.integer(taken), rest.form});
  for (std::size_t i = 0; i < rest.sides.size(); ++i)
    reduction.sides[i] = joined(reduction.sides[i], rest.sides[i]);
  return reduction;
}

}  // namespace weft::ir::formula::spectra

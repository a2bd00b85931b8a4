// In each matrix here, a row belongs to a root and a column to a pole.
#include "ir/spectra/secular.h"

#include <cmath>

#include "ir/spectra/matrices.h"
#include "ir/spectra/reflections.h"

namespace weft::ir::formula::spectra {
namespace {

// The greatest t up to `limit` for which sign + sum(squares / (distances - t)) is not positive. It bisects
// the bits of t, so it finds all digits of a t of any magnitude, and all roots take the same steps.
Expr secular_root(Expr sign, Expr squares, Expr distances, Expr limit) {
  const int bits = limit.dtype() == f64 ? 63 : 31;
  const Expr none = limit.integer(0, limit.dtype() == f64 ? i64 : i32).filled(0, limit.shape());
  const auto try_bit = [](const Step& step) {
    const Expr known = step.carries[0];
    const Expr tried = known | op(Op::shift_left, {known.filled(1), cast(step.place, known.dtype())});
    const Expr t = bitcast(tried, step.captures[0].dtype());
    const Expr total = fold(Op::reduce_sum, step.captures[1] / (step.captures[2] - t), across);
    return Exprs{
        where(less_equal(t, step.captures[3]) & less_equal(step.captures[0] + total, 0), tried, known)};
  };
  return bitcast(run_pass({bits, {none}, {}, {sign, squares, distances, limit}, true}, try_bit)[0],
                 limit.dtype());
}

}  // namespace

RankOneUpdate::RankOneUpdate(Expr poles, Expr z, Expr groups) : is_active_(less_equal(1, abs(z))) {
  const auto row = matrix_transpose;
  are_mates_ = is_active_ & row(is_active_) & equal(groups, row(groups));
  const Expr place = places(poles, down);
  const Expr is_before = less(row(poles), poles) | (equal(row(poles), poles) & less(row(place), place));
  const Expr ranks = cast(fold(Op::reduce_sum, cast(are_mates_ & is_before, i32), across), poles.dtype());
  moved_ = poles + ranks;
  const auto distances_from = [&](Expr pole, Expr rank) {
    return where(are_mates_, (row(poles) - pole) + (row(ranks) - rank), infinity);
  };

  // A root is held as its offset from the nearer of the two poles around it.
  const Expr next =
      fold(Op::reduce_min, where(are_mates_ & less(ranks, row(ranks)), row(poles), infinity), across);
  const Expr half_gap = ((next - poles) + 1) * 0.5;
  const Expr squares = row(z * z);
  const Expr from_own = distances_from(poles, ranks);
  const Expr is_nearer_next = less(fold(Op::reduce_sum, squares / (from_own - half_gap), across), -1);
  const Expr origin = where(is_nearer_next, next, poles);
  const Expr origin_rank = where(is_nearer_next, ranks + 1, ranks);
  const Expr sign = where(is_nearer_next, -1, poles.filled(1));
  const Expr distances = sign * distances_from(origin, origin_rank);
  const Expr offset = secular_root(sign, squares, distances, half_gap);
  values_ = origin + (origin_rank + sign * offset);

  // Gu and Eisenstat's step: the z for which these roots are exact gives orthogonal vectors. Each root but
  // the last is paired with the pole just beyond it, so that no partial product overflows.
  const Expr from_root = sign * (distances - offset);
  const Expr from_next = where(less(next, infinity), distances_from(next, ranks + 1), -1);
  const Expr ratios = from_root / where(less(ranks, row(ranks)), from_own, from_next);
  const Expr exact = sqrt(fold(Op::reduce_prod, where(are_mates_, ratios, 1), down));
  directions_ = where(less(row(z), 0), -exact, exact) / from_root;
}

Expr RankOneUpdate::left_vectors(Expr is_z_row) const {
  const double shrink = std::ldexp(1.0, -WorkingRange::of(moved_).top);
  return unit_rows(
      where(matrix_transpose(is_z_row), -shrink, matrix_transpose(sqrt(moved_) * shrink) * directions_));
}

Expr RankOneUpdate::unit_rows(Expr x) const {
  x = where(are_mates_, x, 0);
  x = x * (1 / fold(Op::reduce_max, abs(x), across));
  return where(is_active_, x * (1 / sqrt(fold(Op::reduce_sum, x * x, across))), identity_of(x));
}

}  // namespace weft::ir::formula::spectra

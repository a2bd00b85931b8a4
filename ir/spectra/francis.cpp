// A sweep starts at the first row, and leaves those outside each matrix's last large block as they are. So
// all matrices of a batch take the same steps. The subdiagonal is kept apart as `couplings`, with zeros where
// the matrix has split. What the matrix holds below its blocks is never used.
#include "ir/spectra/francis.h"

#include <cmath>

#include "ir/spectra/matrices.h"
#include "ir/spectra/panels.h"
#include "ir/spectra/reflections.h"

namespace weft::ir::formula::spectra {
namespace {

constexpr std::int64_t most_double_sweeps_per_value = 60;
// After this many sweeps without a split, and after each 16 more, the shifts are taken from elsewhere.
constexpr int sweeps_before_a_nudge = 10;
// From then on, a coupling may be dropped that is small beside the whole matrix, if not beside its
// neighbours.
constexpr int sweeps_before_giving_way = 32;

Exprs hessenberg_step(const Step& step) {
  const Reflection h = Reflection::clearing(line_at(step.carries[0], across, step.place), step.place + 1);
  return {h.applied_after(h.undone_on(step.carries[0])), h.vector, h.weight};
}

// The subdiagonal of `h`, with zeros where that is negligible, and where the matrix `had_split` before.
Expr couplings_of(Expr h, Expr had_split, Expr stalls) {
  const WorkingRange range = WorkingRange::of(h);
  const Expr sizes = rough_abs(diagonal_of(h));
  const Expr least = where(less(stalls, sweeps_before_giving_way), sizes.filled(range.floor),
                           std::ldexp(spacing(h), range.top));
  const Expr negligible = maximum((sizes + neighbours(sizes, -1)) * (spacing(h) / 2), least);
  const Expr couplings = subdiagonal_of(h);
  return where(had_split | less_equal(rough_abs(couplings), negligible), 0, couplings);
}

// The upper triangle of `h`, above those.
Expr with_couplings(Expr h, Expr couplings) {
  const Expr depth = places(h, down) - places(h, across);
  return where(less(depth, 1), h, where(equal(depth, 1), couplings, 0));
}

// The last row of the last block that has three rows or more, or 0 if there is none.
Expr end_of_large_block(Expr couplings) {
  const Expr is_joined = ~equal(couplings, 0);
  const Expr ends = where(is_joined & neighbours(is_joined, -1), places(couplings, down), 0);
  return maximum(fold(Op::reduce_max, ends, down), 0);
}

// The roots of (x - first) (x - second) - product.
struct ShiftPair {
  Expr first;
  Expr second;
  Expr product;
};

ShiftPair shifts_for(Expr h, Expr end, Expr stalls) {
  const Expr above = maximum(end - 1, 0);
  const Expr coupling = elements_at(h, end, above);
  ShiftPair shifts{elements_at(h, above, above), elements_at(h, end, end),
                   elements_at(h, above, end) * coupling};
  const auto replace = [&](Expr condition, Expr both, const Arg& product) {
    shifts = {where(condition, both, shifts.first), where(condition, both, shifts.second),
              where(condition, product, shifts.product)};
  };
  const Expr corner = shifts.second;
  if (!is_complex(h.dtype())) {
    // Two real shifts may balance each other, as in a permutation. The nearer one, taken twice, cannot.
    const Expr half_gap = (shifts.first - corner) * 0.5;
    const Expr discriminant = half_gap * half_gap + shifts.product;
    const Expr reach = abs(half_gap) + sqrt(discriminant);
    replace(less(0, discriminant), corner - shifts.product / where(less(half_gap, 0), -reach, reach), 0);
  }
  const Expr nudge =
      cast(rough_abs(coupling) + rough_abs(elements_at(h, above, maximum(end - 2, 0))), h.dtype());
  replace(equal(stalls & stalls.filled(15), sweeps_before_a_nudge), corner + nudge * 0.7,
          nudge * nudge * -0.4);
  return shifts;
}

// The three elements of that polynomial in `h` that are not 0, in the column where a block begins.
Expr opening_column(Expr h, Expr begin, const ShiftPair& shifts) {
  const auto at = [&](int row, int column) {
    const Expr last = last_place(h, down);
    return elements_at(h, minimum(begin + row, last), minimum(begin + column, last));
  };
  const Expr offset = at(0, 0) - shifts.first;
  Exprs column{offset * (at(0, 0) - shifts.second) - shifts.product + at(0, 1) * at(1, 0),
               at(1, 0) * (offset + (at(1, 1) - shifts.second)), at(1, 0) * at(2, 1)};
  const Expr size = rough_abs(column[0]) + rough_abs(column[1]) + rough_abs(column[2]);
  const int axis = h.rank() + down;
  return scaled(slice(concatenate(column, axis), axis, 0, min(h.extent(down), 3)),
                1 / maximum(size, WorkingRange::of(h).vanishing));
}

// The three rows and columns that step `k` reflects. At the end of the matrix they start one earlier, with an
// element of 0 in the reflection.
class BulgeWindow {
 public:
  BulgeWindow(Expr h, Expr k)
      : k_(k), count_(min(h.extent(down), 3)), first_(minimum(k, k.integer(h.extent(down) - count_, i32))) {}

  // The reflection as v and weight v. It is not normalised, which would be one more division to wait for.
  [[nodiscard]] Exprs reflection(Expr h, Expr begin, Expr end, Expr opening) const {
    const Expr bulge = bulge_in(h);
    const Expr row = places(bulge, down) + first_;
    const Expr is_inside = less_equal(begin, k_) & less(k_, end) & less_equal(k_, row) & less_equal(row, end);
    const Expr column = where(is_inside, where(equal(k_, begin), opening, bulge), 0);
    const Expr is_head = equal(row, k_);
    const Expr head = fold(Op::reduce_sum, where(is_head, column, 0), down);
    const Expr squares = fold(Op::reduce_sum, squared_abs(column), down);
    const Expr length = where(less(real(head), 0), -sqrt(squares), sqrt(squares));
    const Expr gap = head + cast(length, h.dtype());
    const Expr weight = is_complex(h.dtype()) ? scaled(scaled(gap, 1 / length), 1 / squared_abs(gap))
                                              : 1 / (head * length + squares);
    const Expr vector = where(is_head, gap, column);
    return {vector, vector * where(less(squares, WorkingRange::of(h).vanishing), 0, weight)};
  }

  // `x` less `along` times the products of `onto` with its lines along `axis`.
  [[nodiscard]] Expr reflect(Expr x, int axis, Expr onto, Expr along) const {
    const auto oriented = [&](Expr column) { return axis == down ? column : matrix_transpose(column); };
    const Expr lines = line_at(x, axis, first_, count_);
    return with_line(x, axis, first_,
                     lines - oriented(along) * fold(Op::reduce_sum, oriented(onto) * lines, axis));
  }

  // `h` without the traces of the bulge that rounding leaves.
  [[nodiscard]] Expr cleared(Expr h) const {
    const Expr bulge = bulge_in(h);
    const Expr is_trace = less(0, k_) & less(k_, places(bulge, down) + first_);
    return op({.op = Op::update_slice, .ints = {h.rank() + down}},
              joined(at_bulge(h), Exprs{where(is_trace, 0, bulge)}));
  }

 private:
  [[nodiscard]] Exprs at_bulge(Expr h) const { return {h, cast(first_, i64), cast(maximum(k_ - 1, 0), i64)}; }
  [[nodiscard]] Expr bulge_in(Expr h) const {
    return op({.op = Op::dynamic_slice, .ints = {h.rank() + down}, .sizes = {count_, 1}}, at_bulge(h));
  }

  Expr k_;
  Size count_;
  Expr first_;
};

// The carries are the form, the basis and the step's reflection. The work on the basis fills the wait for the
// next one.
Exprs bulge_step(const Step& step) {
  const BulgeWindow window(step.carries[0], step.place);
  const Expr vector = step.carries[2];
  const Expr weighted = step.carries[3];
  Expr h = window.cleared(window.reflect(step.carries[0], down, conj(weighted), vector));
  h = window.reflect(h, across, weighted, conj(vector));
  const Exprs next =
      BulgeWindow(h, step.place + 1).reflection(h, step.captures[0], step.captures[1], step.captures[2]);
  return joined(Exprs{h, window.reflect(step.carries[1], down, weighted, conj(vector))}, next);
}

// The state is the form, the basis, the couplings, the end of the block to work on, and the sweeps since that
// last moved.
Exprs double_sweep(const Exprs& state) {
  const Expr h = state[0];
  const Expr has_split = equal(state[2], 0);
  const Expr end = state[3];
  const Expr stalls = state[4];
  const Expr place = places(h, down);
  const Expr begin = fold(Op::reduce_max, where(has_split & less_equal(place, end), place, 0), down);
  const Expr opening = opening_column(h, begin, shifts_for(h, end, stalls));
  const Exprs first = BulgeWindow(h, h.integer(0, i32)).reflection(h, begin, end, opening);
  const Exprs swept =
      part(run_to(end - 1, joined(part(state, 0, 2), first), {begin, end, opening}, bulge_step), 0, 2);
  const Expr couplings = couplings_of(swept[0], has_split, stalls);
  const Expr next_end = end_of_large_block(couplings);
  return joined(swept, Exprs{couplings, next_end, where(equal(next_end, end) & less(0, end), stalls + 1, 0)});
}

}  // namespace

BlockSchur block_schur(Expr a) {
  const Size side = a.extent(down);
  const Exprs reduced =
      is_large(a) ? hessenberg_in_panels(a) : run_pass({max(side - 2, 0), {a}}, hessenberg_step);
  const Expr no_stalls = a.integer(0, i32).filled(0, with_last_axes(a, {1, 1}));
  const Expr couplings = couplings_of(reduced[0], equal(places(a, down), 0), a.integer(0, i32));
  const Expr basis = matrix_transpose(reflected({{reduced[1], reduced[2]}}, identities(a, side, side)));
  const auto has_large_block = [](const Exprs& state) { return less(0, state[3]); };
  const Exprs last = iterate(
      side * most_double_sweeps_per_value,
      {with_couplings(reduced[0], couplings), basis, couplings, end_of_large_block(couplings), no_stalls},
      has_large_block, double_sweep);
  return {with_couplings(last[0], last[2]), last[1], has_large_block(last)};
}

}  // namespace weft::ir::formula::spectra

// A sweep passes over all rows, and leaves those outside each matrix's last large block as they are. So all
// matrices of a batch take the same steps.
#include "ir/spectra/francis.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/spectra/matrices.h"
#include "ir/spectra/panels.h"
#include "ir/spectra/reflections.h"
#include "ir/updates.h"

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

// `h` with zeros below its subdiagonal, and on it where that is negligible.
Expr deflated(Expr h, Expr stalls) {
  const WorkingRange range = WorkingRange::of(h);
  const Expr sizes = rough_abs(diagonal_of(h));
  const Expr least = where(less(stalls, sweeps_before_giving_way), sizes.filled(range.floor),
                           std::ldexp(spacing(h), range.top));
  const Expr negligible = maximum((sizes + neighbours(sizes, -1)) * (spacing(h) / 2), least);
  const Expr is_dropped = less_equal(rough_abs(subdiagonal_of(h)), negligible);
  const Expr depth = places(h, down) - places(h, across);
  return where(less(1, depth) | (equal(depth, 1) & is_dropped), 0, h);
}

// The last row of the last block that has three rows or more, or 0 if there is none.
Expr end_of_large_block(Expr h) {
  const Expr is_joined = ~equal(subdiagonal_of(h), 0);
  const Expr ends = where(is_joined & neighbours(is_joined, -1), places(h, down), 0);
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
Exprs opening_column(Expr h, Expr begin, const ShiftPair& shifts) {
  const auto at = [&](int row, int column) {
    const Expr last = last_place(h, down);
    return elements_at(h, minimum(begin + row, last), minimum(begin + column, last));
  };
  const Expr offset = at(0, 0) - shifts.first;
  Exprs column{offset * (at(0, 0) - shifts.second) - shifts.product + at(0, 1) * at(1, 0),
               at(1, 0) * (offset + (at(1, 1) - shifts.second)), at(1, 0) * at(2, 1)};
  const Expr size = rough_abs(column[0]) + rough_abs(column[1]) + rough_abs(column[2]);
  for (Expr& element : column) element = scaled(element, 1 / maximum(size, WorkingRange::of(h).vanishing));
  return column;
}

// Reflects three rows and columns from the step's place on. Past the end of the matrix the second stands in
// for the third, with an element of 0 in the reflection.
Exprs bulge_step(const Step& step) {
  const Expr h = step.carries[0];
  const Expr k = step.place;
  const Expr begin = step.captures[0];
  const Expr end = step.captures[1];
  const std::array lines{k, k + 1, minimum(k + 2, last_place(h, down))};
  const Expr previous = line_at(h, across, maximum(k - 1, 0));
  std::array<Expr, 3> v;
  Expr squares;
  for (int i = 0; i < 3; ++i) {
    const Expr is_inside = less_equal(begin, k) & less_equal(k + std::max(i, 1), end);
    v[i] =
        where(is_inside, where(equal(k, begin), step.captures[2 + i], line_at(previous, down, lines[i])), 0);
    squares = squares + squared_abs(v[i]);
  }
  const Reflection reflection = Reflection::from_head(v[0], squares);
  const Expr second = v[1] * reflection.vector;
  const Expr third = v[2] * reflection.vector;

  if (is_updated_by_selects({h.dtype(), part(h.shape(), h.rank() - 2)})) {
    const Expr depth = places(h, down) - k;
    const Expr vector =
        where(equal(depth, 1), second, where(equal(depth, 2), third, cast(equal(depth, 0), h.dtype())));
    const Reflection whole{vector, reflection.weight};
    return {whole.applied_after(whole.undone_on(h)),
            Reflection{conj(vector), reflection.weight}.times(step.carries[1])};
  }
  // With `side` as conj this multiplies the rows of x by h', and otherwise its columns by h.
  const auto mix = [&](Expr x, int axis, Expr (*side)(Expr)) {
    const std::array old{line_at(x, axis, lines[0]), line_at(x, axis, lines[1]), line_at(x, axis, lines[2])};
    const Expr share = side(reflection.weight) * (old[0] + side(second) * old[1] + side(third) * old[2]);
    x = with_line(x, axis, lines[2], old[2] - conj(side(third)) * share);
    x = with_line(x, axis, lines[1], old[1] - conj(side(second)) * share);
    return with_line(x, axis, lines[0], old[0] - share);
  };
  const auto as_it_is = [](Expr x) { return x; };
  return {mix(mix(h, down, conj), across, as_it_is), mix(step.carries[1], down, as_it_is)};
}

// The state is the form, the basis, the end of the block to work on, and the sweeps since that last moved.
Exprs double_sweep(const Exprs& state) {
  const Expr h = state[0];
  const Expr end = state[2];
  const Expr stalls = state[3];
  const Expr place = places(h, down);
  const Expr begin =
      fold(Op::reduce_max, where(equal(subdiagonal_of(h), 0) & less_equal(place, end), place, 0), down);
  const Exprs captures = joined(Exprs{begin, end}, opening_column(h, begin, shifts_for(h, end, stalls)));
  const Exprs swept =
      run_pass({max(h.extent(down) - 1, 0), {h, state[1]}, {}, captures}, [](const Step& step) {
        const Expr is_inside = less_equal(step.captures[0], step.place) & less(step.place, step.captures[1]);
        return unless_idle(is_inside, step, bulge_step, [](const Step& idle) { return idle.carries; });
      });
  const Expr next = deflated(swept[0], stalls);
  const Expr next_end = end_of_large_block(next);
  return {next, swept[1], next_end, where(equal(next_end, end) & less(0, end), stalls + 1, 0)};
}

}  // namespace

BlockSchur block_schur(Expr a) {
  const Size side = a.extent(down);
  const Exprs reduced =
      is_large(a) ? hessenberg_in_panels(a) : run_pass({max(side - 2, 0), {a}}, hessenberg_step);
  const Expr no_stalls = a.integer(0, i32).filled(0, with_last_axes(a, {1, 1}));
  const Expr h = deflated(reduced[0], a.integer(0, i32));
  const Expr basis = matrix_transpose(reflected({reduced[1], reduced[2]}, identities(a, side, side)));
  const auto has_large_block = [](const Exprs& state) { return less(0, state[2]); };
  const Exprs last = iterate(side * most_double_sweeps_per_value,
                             {h, basis, end_of_large_block(h), no_stalls}, has_large_block, double_sweep);
  return {last[0], last[1], has_large_block(last)};
}

}  // namespace weft::ir::formula::spectra

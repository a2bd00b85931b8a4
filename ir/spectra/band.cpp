#include "ir/spectra/band.h"

#include "ir/spectra/matrices.h"
#include "ir/spectra/reflections.h"

namespace weft::ir::formula::spectra {
namespace {

// Each value takes about two.
constexpr std::int64_t most_sweeps_per_value = 30;

// Turns (x, y) into (length, 0). With nothing to turn it is the identity.
struct PlaneRotation {
  PlaneRotation(Expr x, Expr y) {
    const Expr squares = x * x + y * y;
    const Expr is_idle = equal(y, 0) | less(squares, WorkingRange::of(x).vanishing);
    const Expr root = sqrt(squares);
    cosine = where(is_idle, 1, x / root);
    sine = where(is_idle, 0, y / root);
    length = where(is_idle, x, root);
  }

  [[nodiscard]] Expr first(Expr x, Expr y) const { return cosine * x + sine * y; }
  [[nodiscard]] Expr second(Expr x, Expr y) const { return cosine * y - sine * x; }

  Expr cosine;
  Expr sine;
  Expr length;
};

// Two neighbouring rows, as a sweep finds them.
struct RowPair {
  Expr starts;  // Whether the first is not coupled to the row before.
  Expr shift;
  Expr before;  // That coupling.
  Expr bulge;   // What the last rotation left between the row before and the second.
  Expr first;
  Expr coupling;
  Expr second;
};

// And as it leaves them.
struct RotatedPair {
  std::vector<PlaneRotation>
      rotations;  // For each basis. The first clears the bulge, the last makes the next.
  Expr first;
  Expr coupling;
  Expr second;
};

struct BandKind {
  int bases;
  Expr (*shift)(Expr first, Expr coupling, Expr second);  // From the last coupled pair.
  RotatedPair (*rotate)(const RowPair&);
  Expr (*guard)(const Band&);  // The diagonal that a sweep starts from.
};

Expr without_negligible(Expr diagonal, Expr couplings) {
  const Expr beside = abs(diagonal) + abs(neighbours(diagonal, -1));
  const Expr negligible = maximum(beside * (spacing(diagonal) / 2), WorkingRange::of(diagonal).floor);
  return where(less_equal(abs(couplings), negligible), 0, couplings);
}

Band band_of(const Exprs& state) { return {state[0], state[1], part(state, 2)}; }

// The last step pairs the last row with the first, whose coupling is 0, and so only hands that row over.
Expr place_after(const Step& step) {
  return where(less(step.place, last_place(step.captures[2], down)), step.place + 1, 0);
}

// The captures are the shift, the last coupled row and the band. The carries are the first row's diagonal
// element and its coupling to the row before, the cosine and the sine of the last rotation, and the first row
// of each basis.
Exprs chase_step(const Step& step, const BandKind& kind) {
  const Band band = band_of(part(step.captures, 2));
  const Expr next = place_after(step);
  const Expr coupling = line_at(band.couplings, down, next);
  const Expr starts = equal(line_at(band.couplings, down, step.place), 0);
  const RotatedPair pair = kind.rotate({.starts = starts,
                                        .shift = step.captures[0],
                                        .before = step.carries[1],
                                        .bulge = step.carries[3] * coupling,
                                        .first = step.carries[0],
                                        .coupling = step.carries[2] * coupling,
                                        .second = line_at(band.diagonal, down, next)});
  Exprs carries{pair.second, pair.coupling, pair.rotations.back().cosine, pair.rotations.back().sine};
  Exprs outputs{as_vector(pair.first), as_vector(where(starts, 0, pair.rotations.front().length))};
  for (std::size_t i = 0; i < band.bases.size(); ++i) {
    const Expr held = step.carries[4 + i];
    const Expr row = line_at(band.bases[i], down, next);
    carries.push_back(pair.rotations[i].second(held, row));
    outputs.push_back(as_vector(pair.rotations[i].first(held, row)));
  }
  return joined(carries, outputs);
}

// The same where neither row is coupled to any.
Exprs passing_step(const Step& step) {
  const Band band = band_of(part(step.captures, 2));
  const Expr next = place_after(step);
  const Expr zeros = step.carries[0].zeros();
  Exprs carries{line_at(band.diagonal, down, next), zeros, zeros + 1, zeros};
  Exprs outputs{as_vector(step.carries[0]), as_vector(zeros)};
  for (std::size_t i = 0; i < band.bases.size(); ++i) {
    carries.push_back(line_at(band.bases[i], down, next));
    outputs.push_back(as_vector(step.carries[4 + i]));
  }
  return joined(carries, outputs);
}

Exprs sweep_band(const Band& band, const BandKind& kind) {
  const Expr diagonal = kind.guard(band);
  const Expr last = fold(Op::reduce_max, where(equal(band.couplings, 0), 0, places(diagonal, down)), down);
  const Expr shift = kind.shift(rows_at(diagonal, maximum(last - 1, 0)), rows_at(band.couplings, last),
                                rows_at(diagonal, last));
  const Expr top = diagonal.integer(0);
  Exprs carries{line_at(diagonal, down, top), shift.zeros(), shift.filled(1, shift.shape()), shift.zeros()};
  for (const Expr basis : band.bases) carries.push_back(line_at(basis, down, top));
  const Pass pass{
      diagonal.extent(down), carries, {}, joined(Exprs{shift, last, diagonal, band.couplings}, band.bases)};
  const StepBody chase = [&](const Step& step) { return chase_step(step, kind); };
  const StepBody chase_or_pass = [&](const Step& step) {
    return unless_idle(less_equal(step.place, step.captures[1]), step, chase, passing_step);
  };
  Exprs state = part(run_pass(pass, chase_or_pass), std::ssize(carries));
  for (Expr& rows : state) rows = move_axis(rows, 0, rows.rank() + down);
  state[1] = without_negligible(state[0], state[1]);
  return state;
}

Band diagonalise(Expr diagonal, Expr couplings, const BandKind& kind) {
  const Size side = diagonal.extent(down);
  const Exprs start = joined(Exprs{diagonal, without_negligible(diagonal, couplings)},
                             Exprs(kind.bases, identities(diagonal, side, side)));
  return band_of(iterate(
      side * most_sweeps_per_value, start, [](const Exprs& state) { return band_of(state).is_coupled(); },
      [&](const Exprs& state) { return sweep_band(band_of(state), kind); }));
}

// ---- Symmetric ----

// Wilkinson's: the eigenvalue of the pair that is nearer to `second`.
Expr nearer_eigenvalue(Expr first, Expr coupling, Expr second) {
  const Expr half_gap = (first - second) * 0.5;
  const Expr reach =
      maximum(abs(half_gap) + sqrt(half_gap * half_gap + coupling * coupling), WorkingRange::of(first).floor);
  return second - coupling * coupling / where(less(half_gap, 0), -reach, reach);
}

RotatedPair rotate_symmetric(const RowPair& pair) {
  const PlaneRotation turn(where(pair.starts, pair.first - pair.shift, pair.before),
                           where(pair.starts, pair.coupling, pair.bulge));
  const Expr mixed = (pair.second - pair.first) * turn.sine + (pair.coupling * 2) * turn.cosine;
  const Expr moved = turn.sine * mixed;
  return {{turn}, pair.first + moved, turn.cosine * mixed - pair.coupling, pair.second - moved};
}

// ---- Bidiagonal ----

Expr lesser_singular_value(Expr first, Expr coupling, Expr second) {
  const auto length = [&](Expr x) { return sqrt(x * x + coupling * coupling); };
  const Expr greater = (length(first + second) + length(first - second)) * 0.5;
  return abs(first * second) / maximum(greater, WorkingRange::of(first).floor);
}

RotatedPair rotate_bidiagonal(const RowPair& pair) {
  // The first column of b' b less the square of the shift, scaled so that it can be squared again.
  const Expr size = abs(pair.first);
  const Expr unit = 1 / maximum(maximum(size, pair.shift), WorkingRange::of(size).floor);
  const PlaneRotation right(
      where(pair.starts, (size - pair.shift) * ((size + pair.shift) * unit), pair.before),
      where(pair.starts, pair.first * unit * pair.coupling, pair.bulge));
  const Expr coupling = right.second(pair.first, pair.coupling);
  const Expr second = right.cosine * pair.second;
  const PlaneRotation left(right.first(pair.first, pair.coupling), right.sine * pair.second);
  return {{right, left}, left.length, left.first(coupling, second), left.second(coupling, second)};
}

// A 0 on the diagonal would end the chase early, so one that is coupled is raised to the floor.
Expr must_be_raised(const Band& band) {
  const Expr is_coupled = less(0, abs(band.couplings) + abs(neighbours(band.couplings, 1)));
  return is_coupled & less(abs(band.diagonal), WorkingRange::of(band.diagonal).floor);
}

Expr raised_diagonal(const Band& band) {
  return where(must_be_raised(band), WorkingRange::of(band.diagonal).floor, band.diagonal);
}

}  // namespace

Expr Band::is_coupled() const { return fold(Op::reduce_max, ~equal(couplings, 0), down); }

Band diagonalise_symmetric(Expr diagonal, Expr couplings) {
  return diagonalise(diagonal, couplings, {1, nearer_eigenvalue, rotate_symmetric, [](const Band& band) {
                                             return band.diagonal;
                                           }});
}

Band diagonalise_bidiagonal(Expr diagonal, Expr couplings) {
  Band band =
      diagonalise(diagonal, couplings, {2, lesser_singular_value, rotate_bidiagonal, raised_diagonal});
  const Expr was_raised = fold(Op::reduce_max, must_be_raised({diagonal, couplings}), down);
  const Expr is_tiny = less_equal(abs(band.diagonal), 2 * WorkingRange::of(diagonal).floor);
  band.diagonal = where(was_raised & is_tiny, 0, band.diagonal);
  return band;
}

}  // namespace weft::ir::formula::spectra

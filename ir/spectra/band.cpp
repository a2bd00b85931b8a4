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
    // The next rotation waits for this one, so the division does not wait for the root.
    const Expr inverse = 1 / squares;
    const Expr root = sqrt(squares);
    cosine = where(is_idle, 1, x * inverse * root);
    sine = where(is_idle, 0, y * inverse * root);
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
  Expr opening;  // If so, the same as `first`, but without a wait for the last rotation.
  Expr before;   // That coupling.
  Expr bulge;    // What the last rotation left between the row before and the second.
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

// The loops carry a basis as one vector. Otherwise the planner would take its columns for a batch, and find
// the rotations anew for each block of them.
Expr as_square(Expr basis, const Size& side) { return split_axis(basis, basis.rank() - 1, side, side); }

// Rotates the row at `place` and the next.
Expr rotated_rows(Expr basis, Expr place, Expr cosine, Expr sine) {
  const Expr rows = line_at(basis, down, place, min(basis.extent(down), 2));
  const Expr signed_sine = where(equal(places(rows, down), 0), sine, -sine);
  return with_line(basis, down, place, cosine * rows + signed_sine * reversed(rows, rows.rank() + down));
}

// The capture is the shift. The carries are the first row's diagonal element and its coupling to the row
// before, the cosine and the sine of each rotation of the last step, and the band. The bases lag a step
// behind, so that their work fills the wait for this step's rotations.
Exprs chase_step(const Step& step, const BandKind& kind) {
  const Exprs turns = part(step.carries, 2, 2 * std::ptrdiff_t{kind.bases});
  const Band band = band_of(part(step.carries, 2 + std::ssize(turns)));
  const Expr k = step.place;
  // The last row is paired with the first, whose coupling is 0.
  const Expr next = where(less(k, last_place(band.diagonal, down)), k + 1, 0);
  const Expr coupling = line_at(band.couplings, down, next);
  const Expr starts = equal(line_at(band.couplings, down, k), 0);
  const RotatedPair pair = kind.rotate({.starts = starts,
                                        .shift = step.captures[0],
                                        .opening = line_at(band.diagonal, down, k),
                                        .before = step.carries[1],
                                        .bulge = turns.back() * coupling,
                                        .first = step.carries[0],
                                        .coupling = turns.end()[-2] * coupling,
                                        .second = line_at(band.diagonal, down, next)});
  Exprs carries{pair.second, pair.coupling};
  for (const PlaneRotation& turn : pair.rotations) carries.insert(carries.end(), {turn.cosine, turn.sine});
  carries.push_back(with_line(band.diagonal, down, k, pair.first));
  carries.push_back(with_line(band.couplings, down, k, where(starts, 0, pair.rotations.front().length)));
  for (std::size_t i = 0; i < band.bases.size(); ++i) {
    const Expr basis = as_square(band.bases[i], band.diagonal.extent(down));
    carries.push_back(as_vector(rotated_rows(basis, maximum(k - 1, 0), turns[2 * i], turns[2 * i + 1])));
  }
  return carries;
}

Exprs sweep_band(const Band& band, const BandKind& kind) {
  const Expr diagonal = kind.guard(band);
  const Expr last = fold(Op::reduce_max, where(equal(band.couplings, 0), 0, places(diagonal, down)), down);
  const Expr shift = kind.shift(rows_at(diagonal, maximum(last - 1, 0)), rows_at(band.couplings, last),
                                rows_at(diagonal, last));
  Exprs held{line_at(diagonal, down, diagonal.integer(0)), shift.zeros()};
  for (int i = 0; i < kind.bases; ++i)
    held.insert(held.end(), {shift.filled(1, shift.shape()), shift.zeros()});
  Exprs state = part(run_to(last, joined(held, Exprs{diagonal, band.couplings}, band.bases), {shift},
                            [&](const Step& step) { return chase_step(step, kind); }),
                     std::ssize(held));
  state[1] = without_negligible(state[0], state[1]);
  return state;
}

Band diagonalise(Expr diagonal, Expr couplings, const BandKind& kind) {
  const Size side = diagonal.extent(down);
  const Exprs start = joined(Exprs{diagonal, without_negligible(diagonal, couplings)},
                             Exprs(kind.bases, as_vector(identities(diagonal, side, side))));
  Band band = band_of(iterate(
      side * most_sweeps_per_value, start, [](const Exprs& state) { return band_of(state).is_coupled(); },
      [&](const Exprs& state) { return sweep_band(band_of(state), kind); }));
  for (Expr& basis : band.bases) basis = as_square(basis, side);
  return band;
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
  const PlaneRotation turn(where(pair.starts, pair.opening - pair.shift, pair.before),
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
  const Expr size = abs(pair.opening);
  const Expr unit = 1 / maximum(maximum(size, pair.shift), WorkingRange::of(size).floor);
  const PlaneRotation right(
      where(pair.starts, (size - pair.shift) * ((size + pair.shift) * unit), pair.before),
      where(pair.starts, pair.opening * unit * pair.coupling, pair.bulge));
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

// A tridiagonal matrix, and b' b for a bidiagonal b, are a diagonal plus a term r r' for each joint between
// two places, where r is 0 at all others. Blocks start as single places. Each level adds the joints between
// pairs of blocks, and so doubles their length.
#include "ir/spectra/divide.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ir/spectra/matrices.h"
#include "ir/spectra/reflections.h"
#include "ir/spectra/secular.h"

namespace weft::ir::formula::spectra {
namespace {

// The steps of a loop cannot change their shapes, so a level multiplies whole matrices, however short its
// blocks are. The first levels therefore take parts of a band as a batch. These are about a quarter of it,
// and fill whole vector registers.
std::int64_t length_of_parts(const Size& side) {
  return std::min<std::int64_t>(16 * (static_cast<std::int64_t>(nominal(side)) / 64 + 1), 256);
}

// All are columns but the bases and `length`.
struct SolvedBlocks {
  Expr length;  // Of each block but the last.
  Expr before;  // The two elements of r, for the joint in front of each place.
  Expr after;
  Expr values;
  Expr firsts;  // The first element of each vector in its block. With these, the values need no basis.
  Expr lasts;
  Exprs bases;

  static SolvedBlocks of(const Exprs& all) {
    return {all[0], all[1], all[2], all[3], all[4], all[5], part(all, 6)};
  }
  [[nodiscard]] Exprs all() const {
    return joined(Exprs{length, before, after, values, firsts, lasts}, bases);
  }
};

// For each place, the pair of blocks that it lies in.
struct BlockPair {
  explicit BlockPair(const SolvedBlocks& blocks) : place(places(blocks.values, down)) {
    const Expr last = last_place(blocks.values, down);
    const Expr middle = place - op(Op::remainder, {place, blocks.length * 2}) + blocks.length;
    is_whole = less_equal(middle, last);
    in_first = less(place, middle);
    first_end = minimum(middle - 1, last);
    second_end = minimum(middle - 1 + blocks.length, last);
    const auto of_joint = [&](Expr x) { return where(is_whole, rows_at(x, minimum(middle, last)), 0); };
    z = where(in_first, of_joint(blocks.before) * blocks.lasts, of_joint(blocks.after) * blocks.firsts);
  }

  Expr place;
  Expr is_whole;  // Whether there is a second block.
  Expr in_first;
  Expr first_end;  // The last place of each block.
  Expr second_end;
  Expr z;  // The r of their joint, in the basis of their vectors.
};

// The new values, and what each basis is to be multiplied by.
using MergeRule = Exprs (*)(Expr values, const BlockPair&);

Exprs merge_symmetric(Expr values, const BlockPair& pair) {
  const RankOneUpdate update(values, pair.z, pair.first_end);
  return {update.values(), update.vectors()};
}

// A block lacks its last row, which is the next joint. So its last place has a value of exactly 0, and the
// left vector of that row. A rotation of those two places of a pair leaves the second out of z.
Exprs merge_bidiagonal(Expr squares, const BlockPair& pair) {
  const auto is_at = [&](Expr place, Expr end) { return pair.is_whole & equal(place, end); };
  const Expr found = rows_at(pair.z, pair.first_end);
  const Expr first = where(less(abs(found), 1), 1, found);
  const Expr second = rows_at(pair.z, pair.second_end);
  const Expr length = sqrt(first * first + second * second);
  const Expr ends_first = is_at(pair.place, pair.first_end);
  const Expr ends_second = is_at(pair.place, pair.second_end);
  const RankOneUpdate update(squares, where(ends_first, maximum(length, 1), where(ends_second, 0, pair.z)),
                             pair.first_end);

  const Expr turned = update.vectors();
  const Expr at_first = is_at(places(turned, across), pair.first_end);
  const Expr at_second = is_at(places(turned, across), pair.second_end);
  const Expr share = fold(Op::reduce_sum, where(at_first, turned, 0), across);
  const Expr right = where(at_first, where(ends_second, -second, share * first) / length,
                           where(at_second, where(ends_second, first, share * second) / length, turned));
  return {update.values(), right, update.left_vectors(ends_first)};
}

// Vectors often decay exponentially, and subnormal products are slow.
Expr without_dust(Expr x) { return where(less(abs(x), spacing(x) * spacing(x)), 0, x); }

SolvedBlocks merge_all_blocks(const SolvedBlocks& start, MergeRule rule) {
  const auto are_several = [](const Exprs& state) {
    const SolvedBlocks blocks = SolvedBlocks::of(state);
    return with_rank(less_equal(blocks.length, last_place(blocks.values, down)), 2);
  };
  const auto level = [&](const Exprs& state) {
    SolvedBlocks blocks = SolvedBlocks::of(state);
    const BlockPair pair(blocks);
    const Exprs merged = rule(blocks.values, pair);
    const auto mixed = [&](Expr x) { return fold(Op::reduce_sum, merged[1] * matrix_transpose(x), across); };
    blocks.length = blocks.length * 2;
    blocks.values = merged[0];
    blocks.firsts = mixed(where(pair.in_first, blocks.firsts, 0));
    blocks.lasts = mixed(where(pair.in_first & pair.is_whole, 0, blocks.lasts));
    for (std::size_t i = 0; i < blocks.bases.size(); ++i)
      blocks.bases[i] = without_dust(matmul(without_dust(merged[i + 1]), blocks.bases[i]));
    return blocks.all();
  };
  return SolvedBlocks::of(iterate(start.values.extent(down), start.all(), are_several, level));
}

// One place is added, for the last row of a bidiagonal matrix to be a joint too.
Band merge_band(Expr values, Expr before, Expr after, int bases, MergeRule rule) {
  const Size side = values.extent(down);
  const std::int64_t length = length_of_parts(side);
  const Size count = floor_div(side, length) + 1;
  const int axis = values.rank() + down;
  const auto padded = [&](Expr x, const Size& height) { return pad(x, axis, 0, height - x.extent(down)); };
  const auto in_parts = [&](Expr x) { return split_axis(padded(x, count * length), axis, count, length); };
  const Expr singles = in_parts(values);
  const Expr ones = singles.filled(1, singles.shape());
  const SolvedBlocks parts =
      merge_all_blocks({values.integer(1, i32), in_parts(before), in_parts(after), singles, ones, ones,
                        Exprs(bases, identities(singles, length, length))},
                       rule);

  const auto as_one = [&](Expr x) { return slice(merge_axes(x, axis, axis + 1), axis, 0, side + 1); };
  SolvedBlocks whole{values.integer(length, i32),
                     padded(before, side + 1),
                     padded(after, side + 1),
                     as_one(parts.values),
                     as_one(parts.firsts),
                     as_one(parts.lasts),
                     {}};
  const Expr is_own = equal(values.positions(count, 0, 4), values.positions(count, 2, 4));
  for (const Expr basis : parts.bases) {
    const Expr spread = merge_axes(where(is_own, unsqueeze(basis, {axis + 2}), 0), axis + 2, axis + 3);
    whole.bases.push_back(corner_of(as_one(spread), side + 1, side + 1));
  }
  whole = merge_all_blocks(whole, rule);

  for (Expr& basis : whole.bases) basis = corner_of(basis, side, side);
  return {corner_of(whole.values, side, 1), values.zeros(), whole.bases};
}

}  // namespace

Band divide_symmetric(Expr diagonal, Expr couplings) {
  const double unit = std::ldexp(1.0, WorkingRange::of(diagonal).top);
  const Expr sizes = abs(couplings) * unit;
  const Expr root = sqrt(sizes);
  Band band = merge_band(diagonal * unit - sizes - shifted_rows(sizes, false), root,
                         where(less(couplings, 0), -root, root), 1, merge_symmetric);
  band.diagonal = band.diagonal * (1 / unit);
  return band;
}

Band divide_bidiagonal(Expr diagonal, Expr couplings) {
  Band band = merge_band(diagonal.zeros(), pad(diagonal, diagonal.rank() + down, 1, 0), couplings, 2,
                         merge_bidiagonal);
  // A singular matrix has had elements of z raised to 1.
  band.diagonal = where(less_equal(band.diagonal, 4), 0, sqrt(band.diagonal));
  return band;
}

}  // namespace weft::ir::formula::spectra

// A small matrix takes the determinants of its minors. A larger one is bordered so that its smallest pivots
// drop out, which leaves an invertible matrix m. By Jacobi's identity det(a) = det(m) det(t), where t is the
// small corner of the inverse of m.
#include "ir/transforms/tangents.h"

#include "ir/matrices.h"
#include "ir/transforms/modes.h"

namespace weft::ir::autodiff {
namespace {

// The side of that corner. If the rank falls short by more, all derivatives up to this order are 0.
constexpr std::int64_t border = 4;
// The border needs complete pivoting, which runs column by column. Beyond this side it is kept for matrices
// that need it.
constexpr double largest_always_bordered = 16;

Expr row_numbers(Expr a) { return a.positions(a.extent(-2), 0, 2); }
Expr column_numbers(Expr a) { return a.positions(a.extent(-1), 1, 2); }

Expr determinants(Expr a) { return unsqueeze(op(Op::det, {a}), {a.rank() - 2, a.rank() - 1}); }

Expr exponent_of(Expr x) { return op(Op::log2, {abs(x)}); }
Expr finite_or_zero(Expr x) { return where(is_finite(x), x, 0); }

Expr cofactors_by_minors(Expr a) {
  const Size side = a.extent(-1);
  if (side == 0 || side == 1) return a.filled(1, a.shape());
  const Expr within = a.positions(side - 1, 1, 2);
  const Expr others = within + cast(less_equal(row_numbers(a), within), i64);
  const int batch = a.rank() - 2;
  Expr minors = a;
  for (const int axis : {batch, batch + 1}) {
    Shape along(a.rank(), 1);
    along[axis] = side * (side - 1);
    minors = taken(minors, axis, reshape(others, std::move(along)));
  }
  minors = reshape(minors, joined(part(a.shape(), 0, batch), Shape{side, side - 1, side, side - 1}));
  const Expr magnitudes = op(Op::det, {move_axis(minors, batch + 2, batch + 1)});
  const Expr is_even = equal((row_numbers(a) + column_numbers(a)) & a.integer(1), 0);
  return where(is_even, magnitudes, 0 - magnitudes);
}

// What elimination with complete pivoting finds.
struct Pivots {
  Expr rows;      // For each row, how many steps follow its own, as a column of i64.
  Expr columns;   // Likewise, as a row.
  Expr exponent;  // Of two, near that of the product of the pivots before the border's.
};

Pivots pivots_of(Expr a) {
  const int down = a.rank() - 2;
  const int across = down + 1;
  const Size side = a.extent(-1);
  const auto undecided = [&](int along) {
    Shape shape = a.shape();
    shape[down + across - along] = 1;
    return a.integer(0).filled(-1, shape);
  };
  const Exprs start{op(Op::stop_gradient, {a}), undecided(down), undecided(across), a.integer(side - 1),
                    real(a).filled(0, joined(part(a.shape(), 0, down), Shape{1, 1}))};

  const auto step = [&](const Exprs& carries) {
    const Expr rest = carries[0];
    const Expr left = carries[3];
    const Expr is_free = less(carries[1], 0) & less(carries[2], 0);
    const Expr magnitudes = where(is_free, abs(rest), -1);
    const auto is_first_greatest = [&](Expr candidates, Expr numbers, int along) {
      const Expr is_beaten = less(candidates, reduce_keeping(Op::reduce_max, candidates, {along}));
      return equal(numbers,
                   reduce_keeping(Op::reduce_min, where(is_beaten, rest.integer(side), numbers), {along}));
    };
    const Expr is_row =
        is_first_greatest(reduce_keeping(Op::reduce_max, magnitudes, {across}), row_numbers(rest), down);
    const Expr row = sum_keeping(where(is_row, rest, 0), {down});
    const Expr is_column =
        is_first_greatest(where(less(carries[2], 0), abs(row), -1), column_numbers(rest), across);
    const Expr column = sum_keeping(where(is_column, rest, 0), {across});
    const Expr pivot = sum_keeping(where(is_column, row, 0), {across});
    return Exprs{rest - column / where(equal(pivot, 0), 1, pivot) * row, where(is_row, left, carries[1]),
                 where(is_column, left, carries[2]), left - 1,
                 carries[4] + where(less(left, border), 0, finite_or_zero(exponent_of(pivot)))};
  };
  const Exprs last = add_scan({.carries = static_cast<int>(start.size())}, side, start, step);
  return {last[1], last[2], op(Op::round, {last[4]})};
}

// `a` with a further column for each of the last pivots' rows, and a row for each of their columns. A side
// below the border's has too few, and the identity fills in.
Expr bordered(Expr a, const Pivots& pivots) {
  const int down = a.rank() - 2;
  const Expr new_rows = a.positions(border, 0, 2);
  const Expr new_columns = a.positions(border, 1, 2);
  const Expr is_spare = less_equal(a.integer(a.extent(-1)), new_rows);
  const Expr corner = broadcast(cast(equal(new_rows, new_columns) & is_spare, a.dtype()),
                                joined(part(a.shape(), 0, down), Shape{border, border}));
  return concatenate({concatenate({a, cast(equal(pivots.rows, new_columns), a.dtype())}, down + 1),
                      concatenate({cast(equal(pivots.columns, new_rows), a.dtype()), corner}, down + 1)},
                     down);
}

Expr is_all_finite(Expr a) {
  return reduce_keeping(Op::reduce_min, is_finite(a), {a.rank() - 2, a.rank() - 1});
}

// x * 2 ^ (rows + columns), for a column and a row of whole exponents. It takes three steps of nearly equal
// size, so that none leaves the range.
Expr times_power_of_two(Expr x, Expr rows, Expr columns) {
  const auto thirds = [&](Expr exponent) {
    constexpr double beyond_range = 3000;
    const Expr bounded = -minimum(-minimum(exponent, beyond_range), beyond_range);
    const Expr third = op(Op::trunc, {bounded / 3});
    return std::pair{
        op(Op::pow, {third.filled(2), third}),
        cast(op(Op::shift_left, {x.integer(1), cast(bounded - 3 * third + 2, i64)}), f64) * 0.25};
  };
  const auto [row_step, row_rest] = thirds(rows);
  const auto [column_step, column_rest] = thirds(columns);
  const Expr step = minimum(row_step * column_step, 0x1p1000);
  const auto factor = [&](Expr power) { return cast(power, x.dtype()); };
  return x * factor(step * (row_rest * column_rest)) * factor(step) * factor(step);
}

// Constant exponents of two for the rows and for the columns, without which the largest element of each is
// near
// 1. All are 0 unless the determinant of a corner could leave the range, since higher derivatives are more
// accurate if a small row counts as a small pivot.
std::pair<Expr, Expr> scales_of(Expr a) {
  constexpr double widest_unscaled = 800. / border;
  const int down = a.rank() - 2;
  const int across = down + 1;
  const Expr exponents = op(Op::floor, {exponent_of(op(Op::stop_gradient, {a}))});
  const auto greatest = [](Expr all, int along) {
    return finite_or_zero(reduce_keeping(Op::reduce_max, all, {along}));
  };
  const Expr rows = greatest(exponents, across);
  const Expr columns = greatest(exponents - rows, down);
  const Expr is_extreme = less(widest_unscaled, greatest(abs(rows), down) + greatest(-columns, across));
  return {where(is_extreme, rows, 0), where(is_extreme, columns, 0)};
}

Expr cofactors_by_border(Expr a) {
  const Size side = a.extent(-1);
  const auto [row_scales, column_scales] = scales_of(a);
  a = times_power_of_two(a, -row_scales, -column_scales);
  const Pivots pivots = pivots_of(a);
  const Expr larger = bordered(a, pivots);
  const Expr is_flat = is_all_finite(a) & ~is_all_finite(inverse(larger));
  const Expr m = where(is_flat, identity_of(larger), larger);

  const int down = a.rank() - 2;
  const Expr turned = matrix_transpose(inverse(m));
  const auto block = [&](bool lower, bool right) {
    const Expr rows = slice(turned, down, lower ? side : 0, lower ? border : side);
    return slice(rows, down + 1, right ? side : 0, right ? border : side);
  };
  const Expr corner = block(true, true);
  const Expr through_corner =
      matmul(matmul(block(false, true), matrix_transpose(cofactors_by_minors(corner))), block(true, false));

  // The determinant of m may be out of range, so its rows share out its exponent.
  const Expr shares = op(Op::floor_divide,
                         {pivots.exponent + cast(row_numbers(m), f64), cast(a.integer(side + border), f64)});
  const Expr scaled = determinants(m * cast(op(Op::pow, {shares.filled(2), -shares}), a.dtype())) *
                      (determinants(corner) * block(false, false) - through_corner);
  const Expr exponent =
      pivots.exponent + sum_keeping(row_scales, {down}) + sum_keeping(column_scales, {down + 1});
  return where(is_flat, 0, times_power_of_two(scaled, exponent - row_scales, -column_scales));
}

// Whether det(a) inv(a)' will do for all of the matrices. Each further derivative of it loses digits with the
// condition.
Expr are_well_conditioned(Expr a, Expr inverses, Expr determinant) {
  const auto largest = [](Expr x) {
    return reduce_keeping(Op::reduce_max, abs(x), {x.rank() - 2, x.rank() - 1});
  };
  const Expr size = abs(determinant);
  const Expr each = less(largest(a) * largest(inverses), 0x1p10) & less(0x1p-500, size) & less(size, 0x1p500);
  return op({.op = Op::reduce_min, .ints = {0}}, {merge_axes(each, 0, each.rank() - 1)});
}

}  // namespace

Expr inverse(Expr a) { return op(Op::solve, {a, identity_of(a)}); }

Expr cofactors(Expr a) {
  const Size side = a.extent(-1);
  if (side.is_constant() && side.constant() <= border) return cofactors_by_minors(a);
  if (nominal(side) <= largest_always_bordered) return cofactors_by_border(a);
  const Expr inverses = inverse(a);
  const Expr determinant = determinants(a);
  return add_cond(
             {are_well_conditioned(a, inverses, determinant), a, inverses, determinant},
             [](const Exprs& x) { return Exprs{x[3] * matrix_transpose(x[2])}; },
             [](const Exprs& x) { return Exprs{cofactors_by_border(x[1])}; })
      .front();
}

}  // namespace weft::ir::autodiff

// exp(a) is exp(a / 2^s) squared s times, and the former is a Taylor series. That takes products alone. The
// derivative takes the same steps, by the product rule.
#include <array>
#include <cmath>
#include <numbers>

#include "ir/spectra/matrices.h"
#include "ir/spectra/spectra.h"

namespace weft::ir::formula::spectra {
namespace {

// Up to this size, 12 terms reach the precision of f32, and 20 that of f64.
constexpr double largest_in_series = std::numbers::sqrt2;
// The series is a polynomial in this power, whose coefficients are sums of the lower ones.
constexpr int stored_powers = 4;
// More than the norm of any finite matrix asks for.
constexpr int most_squarings = 2048;

// Matrices with their derivatives, which are empty if none is wanted.
struct Varying {
  Expr value;
  Expr slope;

  friend Varying operator+(const Varying& a, const Varying& b) {
    return {a.value + b.value, a.slope + b.slope};
  }
  friend Varying operator*(const Varying& a, const Varying& b) {
    return {multiply(a.value, b.value), multiply(a.value, b.slope) + multiply(a.slope, b.value)};
  }
  [[nodiscard]] Varying times(Expr factor) const { return {scaled(value, factor), scaled(slope, factor)}; }
};
using Powers = std::array<Varying, stored_powers>;  // From the first on.

Expr greatest_column_sum(Expr x) {
  const Expr sizes = is_complex(x.dtype()) ? abs(real(x)) + abs(imag(x)) : abs(x);
  return maximum(fold(Op::reduce_max, fold(Op::reduce_sum, sizes, down), across), 0);
}

// exp(x) - 1.
Varying taylor_series(const Powers& powers) {
  const Expr x = powers[0].value;
  const Expr one = real(x).filled(1);
  Varying total;
  for (int below = real_type(x.dtype()) == f64 ? 16 : 8; below >= 0; below -= stored_powers) {
    if (total.value) total = powers.back() * total;
    for (int power = stored_powers; power > 0; --power)
      total = total + powers[power - 1].times(one.filled(1 / std::tgamma(below + power + 1)));
  }
  return total;
}

// The state is the squarings left, a column `ones`, and the exponential less a diagonal of those. An element
// keeps its 1 apart while it lies near it. Else a slow mode beside a fast one would be rounded away.
Exprs after_squaring(const Exprs& state, Expr is_busy, const Varying& square) {
  const Expr joining = where(less(0.5, rough_abs(diagonal_of(square.value))), state[1], 0);
  const Expr is_diagonal = equal(places(state[2], down), places(state[2], across));
  Exprs next{state[0] - 1, state[1] - joining,
             square.value + cast(where(is_diagonal, joining, 0), state[2].dtype()), square.slope};
  next.resize(state.size());
  for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(is_busy, next[i], state[i]);
  return next;
}

Varying squared(const Varying& x, Expr ones) { return x * x + x.times(ones + matrix_transpose(ones)); }

Expr has_squarings_left(const Exprs& state) { return less(0, state[0]); }

// Squares until the first infinity, or a sum that comes near. A derivative goes on, and may become NaN. One
// more carry keeps the verdict, so that each step takes it once.
Exprs after_plain_squarings(const Exprs& start) {
  const auto count = std::ssize(start);
  const auto step = [&](const Exprs& now) {
    const Varying x{now[2], count > 3 ? now[3] : Expr()};
    Exprs next = after_squaring(part(now, 0, count), now.back(), squared(x, now[1]));
    // By columns first, since one long chain of additions would wait on itself.
    const Expr total = fold(Op::reduce_sum, fold(Op::reduce_sum, rough_abs(next[2]), down), across);
    next.push_back(x.slope ? has_squarings_left(next) : has_squarings_left(next) & is_finite(total));
    return next;
  };
  const auto goes_on = [](const Exprs& now) { return now.back(); };
  return part(iterate(most_squarings, joined(start, Exprs{has_squarings_left(start)}), goes_on, step), 0,
              count);
}

// An infinity stands for a number that is too large, so its product with 0 is 0, and any other is infinite.
Exprs overflowed_squaring(const Exprs& state) {
  const Expr x = state[2];
  const double huge = real_type(x.dtype()) == f64 ? 1e308 : 3e38;
  const auto bounded = [&](Expr y) {
    return where(equal(abs(y), infinity), where(less(y, 0), -huge, y.filled(huge)), y);
  };
  const Expr square =
      squared({is_complex(x.dtype()) ? make_complex(bounded(real(x)), bounded(imag(x))) : bounded(x), {}},
              state[1])
          .value;
  constexpr double mark = 0x1p40;  // More than any side.
  const Expr size = rough_abs(x);
  const Expr marks = where(equal(size, infinity), mark, cast(less(0, size), size.dtype()));
  const Expr growth = where(less(multiply(marks, marks), mark) & less(size, infinity), 1, size.filled(huge));
  return after_squaring(state, has_squarings_left(state), {scaled(scaled(square, growth), growth), {}});
}

}  // namespace

Expr exponential(Expr a, Expr direction) {
  const DType dtype = real_type(a.dtype());
  if (direction) a = broadcast(a, (a + direction).shape());
  const Expr greatest = greatest_in(a);
  const Expr is_usable = is_finite(greatest);
  // The powers must not overflow, at any side.
  const Expr shrinking = maximum(exponent_of(where(is_usable, greatest, 0)) - (dtype == f64 ? 230 : 16), 0);
  Powers powers{Varying{where(is_usable, a, 0), direction}.times(power_of_two(-shrinking, dtype))};
  for (int i = 1; i < stored_powers; ++i) powers[i] = powers[i - 1] * powers[0];

  // The roots of high powers bound the rest of the series, and may be far below the norm.
  const auto halvings_for = [&](int power) {
    const Expr excess = greatest_column_sum(powers[power - 1].value) * std::pow(largest_in_series, -power);
    return cast(op(Op::ceil, {(cast(exponent_of(excess), f32) + 0.5) / power}), i32);
  };
  const Expr halvings = maximum(maximum(halvings_for(3), halvings_for(4)), -shrinking);
  for (int i = 0; i < stored_powers; ++i) {
    for (int factor = 0; factor <= i; ++factor) powers[i] = powers[i].times(power_of_two(-halvings, dtype));
  }

  const Varying series = taylor_series(powers);
  Exprs state{shrinking + halvings, greatest.filled(1, with_last_axes(a, {a.extent(down), 1})), series.value};
  if (direction) state.push_back(series.slope);
  state = after_plain_squarings(state);
  if (!direction) state = iterate(most_squarings, state, has_squarings_left, overflowed_squaring);
  const Expr ones = where(equal(places(a, down), places(a, across)), state[1], 0);
  const Expr result = direction ? state[3] : state[2] + cast(ones, a.dtype());
  return scaled(result, where(is_usable, greatest.filled(1), not_a_number));
}

}  // namespace weft::ir::formula::spectra

// The incomplete beta function I(a, b, x), and the incomplete gamma functions as its limits for a large b or
// a.
//
// Each element computes the tail that ends before the mean, by exchanging a and b if need be, in one of three
// ways:
//  - for a small a, where that tail may be nearly 1, by the power series, which gives its complement too;
//  - near the mean of large parameters, where a fraction would take long, by Temme's uniform expansion;
//  - elsewhere, by the even part of the continued fraction, in DiDonato and Morris's form.
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ir/special/coefficients.h"
#include "ir/special/formulas.h"

namespace weft::ir::special {
namespace {

constexpr double two_pi = 2 * std::numbers::pi;
constexpr double largest_small_parameter = 0.25;
constexpr double least_large_parameter = 100;
constexpr double widest_saddle = 3;  // In standard deviations.

// (d - log(1 + d)) / d^2 for d in [-1/2, 1].
Expr log_curvature(Expr d) {
  const Expr inverse = 1 / (2 + d);
  const Expr v = d * inverse;
  return inverse * (1 - 2 * v * inverse * polynomial(v * v, fits::atanh));
}

// What Stirling's formula leaves of lgamma(a), for a >= 1.
Expr stirling_rest(Expr a) {
  const Expr v = 1 / (a + 1);
  return v * polynomial(v, fits::stirling);
}

// stirling_rest(a + step) - stirling_rest(a), by a divided difference, which does not cancel.
Expr stirling_rise(Expr a, Expr step) {
  const Expr from = 1 / (a + 1);
  const Expr to = 1 / (a + 1 + step);
  const std::span<const double> coefficients = fits::stirling.wide;
  Expr value = a.filled(coefficients.back());
  Expr slope = a.filled(0);
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) {
    slope = fused(slope, from - fits::stirling.centre, value);
    value = fused(value, to - fits::stirling.centre, coefficients[i]);
  }
  return -step * from * to * fused(from, slope, value);
}

// 1 for a parameter that is too small for Stirling's formula, and otherwise 0.
Expr stirling_shift(Expr a) { return where(less(a, 1), a.filled(1), 0); }

// z^a exp(-z) / gamma(a + 1), as exp(exponent) / sqrt(2 pi anchor). However large a is, nothing cancels near
// z = a. `z` is given as x * scale, and `gap` is z - a.
struct PoissonTerm {
  Expr a;
  Expr anchor;     // a, or a + 1.
  Expr ratio;      // z / anchor.
  Expr log_ratio;  // 0 at z = 0.
  Expr curvature;  // Near z = a, the exponent is about -gap^2 times this.
  Expr exponent;

  PoissonTerm(Expr power, Expr x, const Arg& scale, Expr gap) : a(power) {
    const Expr shift = stirling_shift(a);
    anchor = a + shift;
    const Expr excess = gap - shift;
    const Expr d = excess / anchor;
    ratio = x * (scale / anchor);
    log_ratio = log(where(equal(x, 0), 1, ratio));
    curvature = log_curvature(d) / anchor;
    const Expr is_near = less_equal(1, a) & less(abs(d - 0.25), 0.75);
    exponent = where(is_near, -gap * (gap * curvature), a * log_ratio - excess) - stirling_rest(anchor);
  }

  // The term over `ratio` is exp(lowered_exponent()) * at_zero(x) / sqrt(2 pi anchor).
  [[nodiscard]] Expr lowered_exponent(Expr x) const {
    return where(equal(x, 0) & less(least_large_parameter, a), 0, exponent - log_ratio);
  }
  [[nodiscard]] Expr at_zero(Expr x, bool to_vary) const {
    const Expr limit = to_vary ? op(Op::pow, {ratio, a - 1})
                               : where(less(a, 1), infinity, where(equal(a, 1), a.filled(1), 0));
    return where(equal(x, 0), limit, 1);
  }
};

// x^a y^b gamma(a + b + 1) / (gamma(a + 1) gamma(b + 1)) with y = 1 - x, as a quotient of Poisson terms.
struct BinomialTerm {
  Expr total;  // a + b.
  Expr shift;
  Expr anchor;
  Expr lag;  // a - (a + b) x, which is positive before the mean.
  PoissonTerm of_a;
  PoissonTerm of_b;

  BinomialTerm(Expr a, Expr b, Expr x)
      : total(a + b),
        shift(stirling_shift(total)),
        anchor(total + shift),
        lag(fused(-total, x, a) - where(less(a, b), a - (total - b), b - (total - a)) * x),
        of_a(a, x, anchor, shift * x - lag),
        of_b(b, 1 - x, anchor, shift * (1 - x) + lag) {}

  // The term is this times the exponential of the sum of the two exponents and stirling_rest(anchor).
  [[nodiscard]] Expr factor() const { return sqrt(anchor / of_a.anchor / of_b.anchor / two_pi); }
};

// The tail I(a, b, x) that an element computes. Times exp(exponent) * factor, the inverse of the continued
// fraction gives it.
struct Tail {
  Expr a;     // For the upper incomplete gamma function, 1.
  Expr unit;  // 1, or there 0: the parameter is a / unit.
  Expr x;
  Expr bx;   // b x, which has a limit where b has none.
  Expr lag;  // As in BinomialTerm.
  Expr exponent;
  Expr factor;
  Expr small_exponent;  // For a small a, log(x^a / (a B(a, b))), with an error in proportion to a.
  Expr inverse_a;
  Expr inverse_b;
  Expr curvature;  // The sum of those of the Poisson terms.
};

using Step = std::function<Exprs(const Exprs& state, Expr number, const Exprs& fixed)>;

// Takes steps number 1, 2, ... in each element for as long as the first of its `state` is true.
Exprs iterate_elements(Exprs state, const Exprs& fixed, const Shape& shape, const Step& step) {
  constexpr int most_steps = 500;  // Five times what any finite element takes.
  const auto any = [](Expr flags) {
    AxisList axes(flags.rank());
    std::iota(axes.begin(), axes.end(), 0);
    return axes.empty() ? flags : op({.op = Op::any_item, .ints = axes}, {flags});
  };
  for (Expr& carry : state) carry = broadcast(carry, shape);
  const auto count = std::ssize(state);
  const Exprs operands = joined(Exprs{any(state.front()), fixed.front().filled(1)}, state, fixed);
  Builder& builder = operands.front().builder();
  Graph body = make_region(builder, builder.graph().types(values_of(operands)), [&](const Exprs& all) {
    const Expr number = all[1];
    const Exprs old = part(all, 2, count);
    Exprs next = step(old, number, part(all, 2 + count));
    next.front() = old.front() & next.front() & less(number, most_steps);
    for (std::size_t i = 1; i < next.size(); ++i) next[i] = where(old.front(), next[i], old[i]);
    return joined(Exprs{any(next.front()), number + 1}, next);
  });
  const LoopLayout layout{.carries = static_cast<int>(count) + 2};
  return part(add_node(builder, layout.replace({.op = Op::while_loop}, std::move(body)), operands), 2);
}

// The continued fraction, summed by Steed's method. Where `is_small`, the same recurrence gives 1 less the
// sum of (1 - b)_m x^m / (m! (a + m)) from m = 1 on. A whole b ends both early, but not their derivatives by
// b, so it is a bound on the terms that ends the loop.
Expr sum_terms(const Tail& tail, Expr is_small, Expr is_needed, DType precision) {
  const double tolerance = precision == f64 ? 0x1p-55 : 0x1p-34;
  const Step step = [&](const Exprs& state, Expr m, const Exprs& fixed) {
    const auto [sum, weight, bound, link, before] =
        std::array{state[1], state[2], state[3], state[4], state[5]};
    const auto [a, unit, x, bx, lag, small] =
        std::array{fixed[0], fixed[1], fixed[2], fixed[3], fixed[4], fixed[5]};
    const Expr raised = a + m * unit;
    const Expr after = 1 / (a + (2 * m + 1) * unit);
    const Expr excess = bx - m * x;
    const Expr scale = where(small, 1 / m, ((a + (m - 1) * unit) * x + bx * unit) * before * m);
    const Expr reach = where(small, 1, before);
    const Expr numerator = excess * reach * scale;
    const Expr denominator = m + m * (excess * before * unit) + raised * after * (lag + 1 + m * (2 - x));
    const Expr inverse = 1 / where(small, raised, denominator + numerator * link);
    const Expr term = weight * numerator * inverse;
    const Expr size = bound * abs((abs(excess) + x) * reach * scale * inverse);
    const Expr next_link = where(small, raised, raised * inverse);
    return Exprs{less(tolerance * sum, size), sum + term, -term * next_link,
                 size * abs(next_link),       next_link,  after};
  };
  const Expr first = 1 / (tail.a + tail.unit);
  const Expr start = where(is_small, 1, (tail.lag + 1) * first);
  const Expr one = first.filled(1);
  return iterate_elements({is_needed, start, one, one, first.filled(0), first},
                          {tail.a, tail.unit, tail.x, tail.bx, tail.lag, is_small}, start.shape(), step)[1];
}

// In the signed root w of the deviance, the density is a bell curve times a power series. By parts, its
// integral is ndtr(w) less the bell curve times another series, which this sums.
Expr saddle_series(Expr w, Expr skew, Expr flatness) {
  const Expr skew_squared = skew * skew;
  Exprs flatness_powers{w.filled(1)};
  Exprs density;
  std::span<const double> coefficients = fits::saddle;
  for (int n = 1; n <= fits::saddle_order; ++n) {
    if (n % 2 == 0) flatness_powers.push_back(flatness_powers.back() * flatness);
    Expr total;
    for (std::size_t j = 0; j < flatness_powers.size(); ++j)
      total = total * skew_squared + flatness_powers[j] * coefficients[j];
    density.push_back(n % 2 == 1 ? total * skew : total);
    coefficients = coefficients.subspan(flatness_powers.size());
  }
  Expr series;
  for (int n = fits::saddle_order - 1; n >= 0; --n) {
    if (n + 2 < fits::saddle_order) density[n] = density[n] + density[n + 2] * (n + 2);
    series = series * w + density[n];
  }
  return series;
}

// The tail, or its complement where that is wanted. In a limit, one of the two inverses is 0.
Expr integrate(const Tail& tail, Expr wants_complement, bool is_limit, DType precision) {
  const Expr is_small = less_equal(tail.a, largest_small_parameter);
  const Expr w = -tail.lag * sqrt(2 * tail.curvature);
  const Expr inverse_variance = tail.inverse_a + tail.inverse_b;
  const Expr at_saddle = less_equal(maximum(tail.inverse_a, tail.inverse_b), 1 / least_large_parameter) &
                         less(tail.lag * inverse_variance, 0.5) & less(-widest_saddle, w);
  const Expr sum = sum_terms(tail, is_small, ~at_saddle, precision);
  const Expr power = exp(where(is_small, tail.small_exponent, tail.exponent));
  const Expr front = power * tail.factor;

  const Expr root = sqrt(inverse_variance);
  const Expr flatness = is_limit ? Expr() : tail.inverse_a / inverse_variance * tail.inverse_b;
  const Expr series = saddle_series(w, (tail.inverse_a - tail.inverse_b) / root, flatness);
  const Expr ordinary =
      where(at_saddle, ndtr(w) - front * (tail.a * root) * series, power * (tail.factor / sum));

  const Expr correction = power * tail.a * (1 - sum);
  const Expr rest = -op(Op::expm1, {where(is_small, tail.small_exponent, 0)}) - correction;
  return where(wants_complement, where(is_small, rest, 1 - ordinary),
               where(is_small, power + correction, ordinary));
}

Expr small_lgamma1p(Expr a) { return a * polynomial(a, fits::lgamma1p); }

// Where all of a distribution lies at one end of its range, and where it is defined.
struct Extremes {
  Expr at_start;
  Expr at_end;
  Expr is_valid;

  Extremes(Expr first, Expr last, Expr in_domain)
      : at_start(first), at_end(last), is_valid(in_domain & ~(first & last)) {}
};

Extremes gamma_extremes(Expr a, Expr x) {
  const Expr is_undefined = (equal(a, 0) | equal(a, infinity)) & equal(a, x);
  return {equal(a, 0), equal(a, infinity), less_equal(0, a) & less_equal(0, x) & ~is_undefined};
}

Extremes beta_extremes(Expr a, Expr b, Expr x) {
  return {equal(a, 0) | equal(b, infinity), equal(b, 0) | equal(a, infinity),
          less_equal(0, a) & less_equal(0, b) & less_equal(0, x) & less_equal(x, 1)};
}

}  // namespace

Expr incomplete_gamma(Expr a, Expr x, bool upper, DType precision) {
  const Expr gap = x - a;
  const PoissonTerm term(a, x, 1, gap);
  const Expr is_past = less_equal(1, gap);
  const auto past = [&](const Arg& yes, const Arg& no) { return where(is_past, yes, no); };
  const Expr one = a.filled(1);
  const Tail tail{.a = past(1, a),
                  .unit = past(0, one),
                  .x = past(one, 0),
                  .bx = past(a, x),
                  .lag = past(gap, -gap),
                  .exponent = term.exponent,
                  .factor = past(a, 1) / (sqrt(term.anchor) * std::sqrt(two_pi)),
                  .small_exponent = a * log(x) - small_lgamma1p(a),
                  .inverse_a = past(0, 1 / a),
                  .inverse_b = past(1 / a, 0),
                  .curvature = term.curvature};
  const Expr value = integrate(tail, upper ? ~is_past : is_past, true, precision);
  const auto [at_start, at_end, is_valid] = gamma_extremes(a, x);
  const Expr inner = where(at_start | equal(x, infinity), upper ? 0 : 1, value);
  return where(is_valid, where(at_end | equal(x, 0), upper ? 1 : 0, inner), not_a_number);
}

Expr incomplete_beta(Expr a, Expr b, Expr x, DType precision) {
  const BinomialTerm term(a, b, x);
  const Expr is_past = less(term.lag, 2 * x - 1);
  const Expr near = where(is_past, b, a);
  const Expr far = where(is_past, a, b);
  const Expr point = where(is_past, 1 - x, x);
  // From lgamma(far + near) - lgamma(far), by Stirling's formula at far + 1.
  const Expr anchor = far + 1;
  const Expr d = near / anchor;
  const Expr small_exponent = near * log(point * (anchor + near)) -
                              d * (0.5 + (far + 0.5) * d * log_curvature(d)) - log_of_one_plus(near / far) +
                              stirling_rise(anchor, near) - small_lgamma1p(near);
  const Tail tail{.a = near,
                  .unit = a.filled(1),
                  .x = point,
                  .bx = far * point,
                  .lag = where(is_past, -term.lag, term.lag),
                  .exponent = term.of_a.exponent + term.of_b.exponent + stirling_rest(term.anchor),
                  .factor = term.factor() * (far / term.total),
                  .small_exponent = small_exponent,
                  .inverse_a = 1 / near,
                  .inverse_b = 1 / far,
                  .curvature = term.of_a.curvature + term.of_b.curvature};
  const Expr value = integrate(tail, is_past, false, precision);
  const auto [at_start, at_end, is_valid] = beta_extremes(a, b, x);
  const Expr inner = where(equal(x, 1), 1, where(at_end, 0, where(at_start, 1, value)));
  return where(is_valid, where(equal(x, 0), 0, inner), not_a_number);
}

Expr gamma_density(Expr a, Expr x, bool to_vary) {
  const PoissonTerm term(a, x, 1, x - a);
  const Expr factor = a / term.anchor / (sqrt(term.anchor) * std::sqrt(two_pi));
  const Expr value = exp(term.lowered_exponent(x)) * factor * term.at_zero(x, to_vary);
  const auto [at_start, at_end, is_valid] = gamma_extremes(a, x);
  return where(is_valid, where(at_start | at_end | equal(x, infinity), 0, value), not_a_number);
}

Expr beta_density(Expr a, Expr b, Expr x, bool to_vary) {
  const BinomialTerm term(a, b, x);
  const Expr y = 1 - x;
  const Expr exponent =
      term.of_a.lowered_exponent(x) + term.of_b.lowered_exponent(y) + stirling_rest(term.anchor);
  const Expr factor = term.factor() * term.anchor * (a / term.of_a.anchor / term.total * term.anchor) *
                      (b / term.of_b.anchor);
  const Expr value = exp(exponent) * factor * term.of_a.at_zero(x, to_vary) * term.of_b.at_zero(y, to_vary);
  const auto [at_start, at_end, is_valid] = beta_extremes(a, b, x);
  return where(is_valid, where(at_start | at_end, 0, value), not_a_number);
}

}  // namespace weft::ir::special

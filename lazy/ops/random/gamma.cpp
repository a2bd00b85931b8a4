// The gamma distribution, and those that are quotients of its draws.
#include <weft/distributions.h>
#include <weft/elementwise.h>
#include <weft/grad.h>
#include <weft/reduce.h>
#include <weft/special.h>

#include <cmath>
#include <limits>

#include "ir/special/functions.h"
#include "lazy/ops/random/sampling.h"
#include "lazy/ops/views.h"

namespace weft::rng {
namespace {

constexpr double undefined_draw = std::numeric_limits<double>::quiet_NaN();

// (log(1 + t) - t + t^2 / 2 - t^3 / 3) for a small t, whose terms would cancel.
Tensor logarithm_past_cubic(const Tensor& t) {
  Tensor total = t * 0;
  for (int power = t.dtype() == f64 ? 12 : 7; power >= 4; --power)
    total = total * t + (power % 2 == 0 ? -1.0 : 1.0) / power;
  return total * square(square(t));
}

// Marsaglia and Tsang's method, for a >= 1: the cube of a normal draw, which is accepted 19 times in 20.
Tensor gamma_by_rejection(const Key& key, const Tensor& a, const ir::Shape& shape) {
  const DType dtype = a.dtype();
  const Tensor d = a - 1.0 / 3;
  const Tensor c = 1 / (3 * sqrt(d));
  const auto propose = [&](const Key& first, const Key& second) {
    const Tensor z = draw_normal(first, shape, dtype);
    const Tensor w = 1 + c * z;
    const Tensor t = c * z;
    const Tensor is_near = abs(t) < 1.0 / 32;
    const Tensor exact = w - 1;
    const Tensor loss =
        where(is_near, logarithm_past_cubic(t), log(w) - exact * (1 - exact * (0.5 - exact * (1.0 / 3))));
    const Tensor value = where(is_near, d + d * (t * (3 + t * (3 + t))), d * (w * w * w));
    return Proposal{value, draw_uniform(second, shape, dtype) < exp(d * loss * 3)};
  };
  return first_accepted(key, shape, isfinite(a), a, propose);
}

// The derivative by `a` of the logarithm of the quantile that `x` is. At the extremes, where the distribution
// function and the density leave the range, it takes their limits.
Tensor log_quantile_slope(const Tensor& shape_parameter, const Tensor& draw, bool is_logarithm) {
  const Tensor a = shape_parameter.to(f64);
  const Tensor x = is_logarithm ? exp(draw.to(f64)) : draw.to(f64);
  const Tensor log_x = is_logarithm ? draw.to(f64) : log(x);
  const auto partial = [&](std::size_t operand) {
    return lazy::record(ir::differentiated(ir::make_special(ir::Op::gammainc), operand), {a, x});
  };
  const Tensor is_huge = a > std::ldexp(4.0, fraction_bits(draw.dtype()));
  const Tensor usual = where(is_huge, 0.5 / a + 0.5 / x, -partial(0) / (x * partial(1)));
  return where(x < 0x1p-60, (digamma(a + 1) - log_x) / a, usual).to(draw.dtype());
}

// `draw`, or its logarithm, as a function of `a` at a fixed quantile.
Tensor varying_with(const Tensor& a, const Tensor& draw, bool is_logarithm = false) {
  const auto backward = [&](const Tensor& cotangent, const Tensor& x, const Tensor& parameter) {
    const Tensor slope = log_quantile_slope(parameter, x, is_logarithm);
    return cotangent * (is_logarithm ? slope : where(x == 0, 0, x * slope));
  };
  Tensor fixed = stop_gradient(draw);
  return custom_gradient([&](const Tensor&) { return fixed; }, backward,
                         ir::CallSite::line())(lazy::stretch_to(a, lazy::type_of(draw).shape));
}

// A draw is base * exp(-wait / a). The second factor is 1 unless a < 1, and may be far below the range.
struct GammaDraw {
  Tensor a;
  Tensor raised;  // The parameter that `base` is drawn with.
  Tensor base;
  Tensor wait;

  GammaDraw(const Key& key, const Tensor& parameter, const ir::Shape& shape)
      : a(parameter),
        raised(where(a >= 0, where(a < 1, a + 1, a), undefined_draw)),
        base(gamma_by_rejection(substream(key, 0), stop_gradient(raised), shape)),
        wait(where(a < 1, exponential_quantile(draw_two_sided(substream(key, 1), shape, a.dtype())), 0)) {}

  [[nodiscard]] Tensor varying_base() const { return varying_with(raised, base); }
  // wait / a, in units of 1 / `unit`. With the greatest of some parameters as that, not all of them overflow.
  [[nodiscard]] Tensor decay(const Tensor& unit) const { return where(a < 1, wait * (unit / a), 0); }
};

// exp(-x), with no infinite slope behind a 0.
Tensor fading(const Tensor& x) { return where(x > 800, 0, exp(-x)); }

}  // namespace

Tensor gamma(const Key& key, const Operand& a, const Shape& shape, std::optional<DType> dtype) {
  const ir::CallSite site("gamma", a.line);
  const DType result = sample_type(dtype, {a});
  const GammaDraw draw(key, as_parameter(a, lazy::working_type(result)), sample_shape(shape, {shape_of(a)}));
  return varying_with(draw.a, draw.base * exp(-draw.wait / abs(draw.a))).to(result);
}

Tensor loggamma(const Key& key, const Operand& a, const Shape& shape, std::optional<DType> dtype) {
  const ir::CallSite site("loggamma", a.line);
  const DType result = sample_type(dtype, {a});
  const GammaDraw draw(key, as_parameter(a, lazy::working_type(result)), sample_shape(shape, {shape_of(a)}));
  return varying_with(draw.a, log(draw.base) - draw.wait / abs(draw.a), true).to(result);
}

Tensor beta(const Key& key, const Operand& a, const Operand& b, const Shape& shape,
            std::optional<DType> dtype) {
  const ir::CallSite site("beta", a.line);
  const DType result = sample_type(dtype, {a, b});
  const ir::Shape extents = sample_shape(shape, {shape_of(a), shape_of(b)});
  const GammaDraw first(substream(key, 0), as_parameter(a, lazy::working_type(result)), extents);
  const GammaDraw second(substream(key, 1), as_parameter(b, lazy::working_type(result)), extents);
  const Tensor unit = stop_gradient(minimum(maximum(first.a, second.a), 1));
  const Tensor gap = (first.decay(unit) - second.decay(unit)) / unit;
  const Tensor is_behind = gap > 0;
  const Tensor factor = fading(where(is_behind, gap, -gap));
  const Tensor own = first.varying_base() * where(is_behind, factor, 1);
  return (own / (own + second.varying_base() * where(is_behind, 1, factor))).to(result);
}

Tensor dirichlet(const Key& key, TensorRef alpha, const Shape& shape, std::optional<DType> dtype) {
  const ir::CallSite site("dirichlet", alpha.line);
  lazy::require_rank(alpha, 1);
  const Operand parameter = alpha;
  const DType result = sample_type(dtype, {parameter});
  ir::Shape batch = shape_of(parameter);
  const ir::Size categories = batch.back();
  batch.pop_back();
  ir::Shape extents = sample_shape(shape, {batch});
  extents.push_back(categories);
  const GammaDraw draw(key, as_parameter(parameter, lazy::working_type(result)), extents);
  // Unlike max and min, the primitives take an empty axis.
  const auto extreme = [](ir::Op reduction, const Tensor& x) {
    ir::Shape kept = lazy::type_of(x).shape;
    kept.back() = 1;
    return lazy::reshape_to(lazy::record({.op = reduction, .ints = {x.rank() - 1}}, {stop_gradient(x)}),
                            kept);
  };
  const Tensor unit = minimum(extreme(ir::Op::reduce_max, draw.a), 1);
  const Tensor decays = draw.decay(unit);
  const Tensor weights = draw.varying_base() * fading((decays - extreme(ir::Op::reduce_min, decays)) / unit);
  return (weights / sum(weights, -1, keepdims)).to(result);
}

Tensor t(const Key& key, const Operand& df, const Shape& shape, std::optional<DType> dtype) {
  const ir::CallSite site("t", df.line);
  const DType result = sample_type(dtype, {df});
  const DType working = lazy::working_type(result);
  const ir::Shape extents = sample_shape(shape, {shape_of(df)});
  const GammaDraw draw(substream(key, 0), as_parameter(df, working) * 0.5, extents);
  const Tensor scale = sqrt(draw.a / draw.varying_base()) * exp(draw.wait / draw.a * 0.5);
  return (draw_normal(substream(key, 1), extents, working) * where(isinf(draw.raised), 1, scale)).to(result);
}

}  // namespace weft::rng

// The Poisson and binomial distributions, in f64. A small mean inverts the distribution function. From 10 on
// it is Hoermann's transformed rejection, with the constants of his methods PTRS and BTRS.
#include <weft/distributions.h>
#include <weft/elementwise.h>
#include <weft/grad.h>

#include <limits>

#include "ir/special/functions.h"
#include "lazy/ops/random/sampling.h"

namespace weft::rng {
namespace {

constexpr double least_mean_for_rejection = 10;

// Walks up from 0, which has the probability `first`. That of k is (count - k * fall) * odds / k times the
// last.
Tensor count_by_inversion(const Key& key, const ir::Shape& shape, const Tensor& is_needed,
                          const Tensor& first, const Tensor& count, int fall, const Operand& odds) {
  const auto step = [&](const std::vector<Tensor>& values, const Tensor& number) {
    const Tensor k = (number + 1).to(f64);
    const Tensor probability = values[2] * ((count - k * fall) * odds) * (1 / k);
    const Tensor rest = values[1] - probability;
    // Rounding may leave more of the fraction than there is probability.
    return Progress{(rest >= 0) & (probability > 0x1p-60),
                    {where(probability > 0, k, values[0]), rest, probability}};
  };
  const Tensor rest = draw_uniform(key, shape, f64) - first;
  return step_elements(drawn_shape(key, shape),
                       {is_needed & (rest >= 0), {as_parameter(0, f64), rest, first}}, step)
      .front();
}

// A uniform u in (-1/2, 1/2) goes to (2 a / (1/2 - |u|) + b) u + centre. `height` over the slope of that
// bounds the `mass` of the count there.
struct CountHat {
  Tensor a;
  Tensor b;
  Tensor centre;
  Tensor height;
};

Tensor count_by_rejection(const Key& key, const ir::Shape& shape, const Tensor& is_needed,
                          const Tensor& otherwise, const CountHat& hat,
                          const std::function<Tensor(const Tensor&)>& mass) {
  const auto propose = [&](const Key& first, const Key& second) {
    const Tensor u = draw_uniform(first, shape, f64) - (0.5 - 0x1p-53);
    const Tensor inverse = 1 / (0.5 - abs(u));
    const Tensor k = floor((2 * hat.a * inverse + hat.b) * u + hat.centre);
    const Tensor level = (1 - draw_uniform(second, shape, f64)) * hat.height;
    return Proposal{k, (k >= 0) & (level <= mass(k) * (hat.a * square(inverse) + hat.b))};
  };
  return first_accepted(key, shape, is_needed, otherwise, propose);
}

// The densities of the gamma and beta distributions are the two masses, and lose no digits to a large count.
Tensor density_of(ir::Op distribution, std::initializer_list<Tensor> operands) {
  return lazy::record(ir::differentiated(ir::make_special(distribution), operands.size() - 1), operands);
}

Tensor as_counts(const Tensor& counts, const Tensor& is_valid, DType dtype) {
  if (ir::is_float(dtype)) return where(is_valid, counts, std::numeric_limits<double>::quiet_NaN()).to(dtype);
  if (!ir::is_signed_integer(dtype))
    ir::fail<TypeError>("draws signed integers or floats, not {}", ir::name(dtype));
  return where(is_valid, counts, -1).to(dtype);
}

}  // namespace

Tensor poisson(const Key& key, const Operand& rate, const Shape& shape, DType dtype) {
  const ir::CallSite site("poisson", rate.line);
  const ir::Shape extents = sample_shape(shape, {shape_of(rate)});
  const Tensor mean = stop_gradient(as_parameter(rate, f64));
  const Tensor is_valid = (mean >= 0) & isfinite(mean);
  const Tensor is_small = mean < least_mean_for_rejection;
  const Tensor small =
      count_by_inversion(substream(key, 0), extents, is_valid & is_small, exp(-mean), mean, 0, 1);
  const Tensor b = 0.931 + 2.53 * sqrt(mean);
  const CountHat hat{0.02483 * b - 0.059, b, mean + 0.43, 1.1239 + 1.1328 / (b - 3.4)};
  const auto mass = [&](const Tensor& k) { return density_of(ir::Op::gammainc, {k + 1, mean}); };
  return as_counts(count_by_rejection(substream(key, 1), extents, is_valid & ~is_small, small, hat, mass),
                   is_valid, dtype);
}

Tensor binomial(const Key& key, const Operand& n, const Operand& p, const Shape& shape, DType dtype) {
  const ir::CallSite site("binomial", n.line);
  const ir::Shape extents = sample_shape(shape, {shape_of(n), shape_of(p)});
  const Tensor trials = floor(stop_gradient(as_parameter(n, f64)));
  const Tensor given = stop_gradient(as_parameter(p, f64));
  const Tensor is_valid = (trials >= 0) & isfinite(trials) & (given >= 0) & (given <= 1);
  // It counts the rarer outcome.
  const Tensor chance = minimum(given, 1 - given);
  const Tensor mean = trials * chance;
  const Tensor is_small = mean < least_mean_for_rejection;
  const Tensor small = count_by_inversion(substream(key, 0), extents, is_valid & is_small,
                                          exp(trials * log1p(-chance)), trials + 1, 1, chance / (1 - chance));
  const auto mass = [&](const Tensor& k) {
    return density_of(ir::Op::betainc, {k + 1, trials - k + 1, chance});
  };
  const Tensor deviation = sqrt(mean * (1 - chance));
  const Tensor b = 1.15 + 2.53 * deviation;
  const CountHat hat{0.0248 * b + 0.01 * chance - 0.0873, b, mean + 0.5,
                     (2.83 + 5.1 / b) * deviation * mass(floor((trials + 1) * chance))};
  const Tensor rarer = count_by_rejection(substream(key, 1), extents, is_valid & ~is_small, small, hat, mass);
  return as_counts(where(given > 0.5, trials - rarer, rarer), is_valid, dtype);
}

}  // namespace weft::rng

// The distributions that are a smooth function of one uniform or normal draw, and so have ordinary
// derivatives.
#include <weft/distributions.h>
#include <weft/elementwise.h>
#include <weft/float_parts.h>
#include <weft/linalg.h>
#include <weft/move.h>
#include <weft/reduce.h>
#include <weft/special.h>
#include <weft/spectra.h>

#include <cmath>
#include <limits>
#include <utility>

#include "lazy/ops/arguments.h"
#include "lazy/ops/random/sampling.h"

namespace weft::rng {
namespace {

constexpr double no_quantile = std::numeric_limits<double>::quiet_NaN();

// The next three take bounds in f64, and work in the type of the fraction for each draw.

// Measured from the nearer end, and in the tail where that end lies, so that no probability is near 1.
Tensor truncated_quantile(const TwoSided& fraction, const Tensor& lower, const Tensor& upper) {
  const DType dtype = fraction.distance.dtype();
  const Tensor below = ndtr(-abs(lower));
  const Tensor above = ndtr(-abs(upper));
  const Tensor mass = where(lower >= 0, below - above, where(upper < 0, above - below, 1 - above - below));
  const Tensor is_left = where(fraction.is_upper, upper < 0, lower < 0);
  const Tensor part = fraction.distance * mass.to(dtype);
  const Tensor start = where(fraction.is_upper, above.to(dtype), below.to(dtype));
  const Tensor quantile = ndtri(start + where(is_left == fraction.is_upper, -part, part));
  return where(is_left, quantile, -quantile);
}

// The same from `near` on, where the probabilities underflow. There the hazard rate is all but linear.
Tensor far_quantile(const TwoSided& fraction, const Tensor& near, const Tensor& width) {
  const DType dtype = fraction.distance.dtype();
  const Tensor u = 1 / square(near);
  const Tensor hazard = near * (1 + u * (1 - u * (2 - 10 * u)));
  const Tensor slope = 1 - u * (1 - 6 * u);
  const Tensor span = where(width > 10, 10, width);
  const Tensor total = span * (hazard + slope * span * 0.5);
  const Tensor wait = exponential_quantile(fraction, (-expm1(-total)).to(dtype), exp(-total).to(dtype));
  const Tensor bend = (2 * slope / hazard / hazard).to(dtype);
  return near.to(dtype) + wait * (2 / hazard).to(dtype) / (1 + sqrt(1 + bend * wait));
}

// The same between bounds so close that a linear density has more digits than a difference of probabilities.
Tensor narrow_quantile(const TwoSided& fraction, const Tensor& lower, const Tensor& upper) {
  const DType dtype = fraction.distance.dtype();
  const Tensor width = upper - lower;
  const Tensor tilt = (width * (lower + upper) * 0.25).to(dtype) * (1 - fraction.distance);
  const Tensor offset = fraction.distance * width.to(dtype);
  return where(fraction.is_upper, upper.to(dtype) - offset, lower.to(dtype) + offset) - offset * tilt;
}

// An eigenvalue that is negative by rounding alone counts as 0.
Tensor root_of_covariance(const Tensor& covariance, Factorisation method) {
  if (method == Factorisation::cholesky) return cholesky(covariance);
  const auto [values, vectors] = eigh(covariance);
  const Tensor noise = sum(abs(values), -1, keepdims) * std::ldexp(16.0, -fraction_bits(values.dtype()));
  return vectors * unsqueeze(where((values <= 0) & (values >= -noise), 0, sqrt(values)), -2);
}

}  // namespace

Tensor exponential(const Key& key, const Shape& shape, DType dtype, SourceLine line) {
  const ir::CallSite site("exponential", line);
  require_floating(dtype);
  return exponential_quantile(draw_two_sided(key, lazy::checked_shape(shape), lazy::working_type(dtype)))
      .to(dtype);
}

Tensor truncated_normal(const Key& key, const Operand& lower, const Operand& upper, const Shape& shape,
                        std::optional<DType> dtype) {
  const ir::CallSite site("truncated_normal", lower.line);
  const DType result = sample_type(dtype, {lower, upper});
  const ir::Shape extents = sample_shape(shape, {shape_of(lower), shape_of(upper)});
  const TwoSided fraction = draw_two_sided(key, extents, lazy::working_type(result));
  const auto [least_far, least_wide] = result == f64 ? std::pair{35, 0x1p-18} : std::pair{11, 0x1p-8};
  const Tensor a = as_parameter(lower, f64);
  const Tensor b = as_parameter(upper, f64);
  const Tensor is_left = b < 0;
  const Tensor near = where(is_left, -b, a);
  const Tensor far = far_quantile({fraction.distance, fraction.is_upper != is_left}, near, b - a);
  const Tensor is_narrow = (b - a) * maximum(near, 1) < least_wide;
  const Tensor inner = where(is_narrow, narrow_quantile(fraction, a, b), truncated_quantile(fraction, a, b));
  const Tensor value = where(near > least_far, where(is_left, -far, far), inner).to(result);
  // Rounding must not reach a bound.
  const Tensor least = nextafter(a.to(result), b.to(result));
  const Tensor most = nextafter(b.to(result), a.to(result));
  return where(a <= b, where(value < least, least, where(value > most, most, value)), no_quantile);
}

Tensor multivariate_normal(const Key& key, TensorRef mean, TensorRef covariance, const Shape& shape,
                           std::optional<DType> dtype, Factorisation method) {
  const ir::CallSite site("multivariate_normal", mean.line);
  lazy::require_rank(mean, 1);
  lazy::require_rank(covariance, 2);
  const Operand centre = mean;
  const Operand spread = covariance;
  const DType result = sample_type(dtype, {centre, spread});
  const DType working = lazy::working_type(result);
  const ir::Shape vectors = shape_of(centre);
  const ir::Shape matrices = shape_of(spread);
  const ir::Size& side = vectors.back();
  if (!lazy::guards().equal(side, matrices.back()) ||
      !lazy::guards().equal(side, matrices[matrices.size() - 2]))
    ir::fail<ShapeError>("{} is no covariance for the mean {}", lazy::describe(covariance),
                         lazy::describe(mean));
  ir::Shape extents =
      sample_shape(shape, {{vectors.begin(), vectors.end() - 1}, {matrices.begin(), matrices.end() - 2}});
  extents.push_back(side);
  const Tensor root = matrix_transpose(root_of_covariance(as_parameter(spread, working), method));
  const Tensor z = draw_normal(key, extents, working);
  const Tensor offsets = root.rank() == 2 ? matmul(z, root) : squeeze(matmul(unsqueeze(z, -2), root), -2);
  return (as_parameter(centre, working) + offsets).to(result);
}

}  // namespace weft::rng

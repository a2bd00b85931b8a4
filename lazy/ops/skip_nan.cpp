// The reductions that skip NaN. Each is the plain one, on elements that have something neutral in its place.
#include <weft/complex.h>
#include <weft/elementwise.h>
#include <weft/prefix.h>
#include <weft/statistics.h>

#include <limits>

#include "lazy/ops/average.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/reduced.h"

namespace weft {
namespace {

using lazy::AxisList;
using Real = std::numeric_limits<double>;

Tensor with_nan_as(const Tensor& x, double neutral) {
  return ir::is_integral(x.dtype()) ? x : where(isnan(x), neutral, x);
}

Tensor sum_of_numbers(const Tensor& x, const AxisList& axes) { return sum(with_nan_as(x, 0), axes); }
Tensor product_of_numbers(const Tensor& x, const AxisList& axes) { return prod(with_nan_as(x, 1), axes); }

Tensor mean_of_numbers(const Tensor& x, const AxisList& axes) {
  if (ir::is_integral(x.dtype())) return mean(x, axes);
  return lazy::average(with_nan_as(x, 0), axes, sum(~isnan(x), axes)).to(x.dtype());
}

// The variance, or its root.
struct SpreadOfNumbers {
  Tensor operator()(const Tensor& x, const AxisList& axes) const {
    if (ir::is_integral(x.dtype())) return takes_root ? stddev(x, axes, ddof) : var(x, axes, ddof);
    const Tensor samples = x.to(ir::double_type(x.dtype()));
    const Tensor centre = sum(with_nan_as(samples, 0), axes, keepdims) / sum(~isnan(x), axes, keepdims);
    const Tensor freedom = sum(~isnan(x), axes) - static_cast<int>(ddof);
    const Tensor deviation = where(isnan(x), 0, samples - centre);
    const Tensor squares = sum(real(deviation * conj(deviation)), axes);
    const Tensor variance = where(freedom > 0, squares / freedom, Real::quiet_NaN());
    if (!takes_root) return variance.to(ir::real_type(x.dtype()));
    // With a derivative of 0 at 0, as stddev has.
    return where(variance == 0, 0, sqrt(variance)).to(ir::real_type(x.dtype()));
  }

  Ddof ddof;
  bool takes_root;
};

// The greatest or the least number, or its position.
struct ExtremeNumber {
  Tensor operator()(const Tensor& x, const AxisList& axes) const {
    if (ir::is_integral(x.dtype()) && is_greatest) return is_position ? argmax(x, axes) : max(x, axes);
    if (ir::is_integral(x.dtype())) return is_position ? argmin(x, axes) : min(x, axes);
    const Tensor numbers = with_nan_as(x, is_greatest ? -Real::infinity() : Real::infinity());
    const Tensor is_lacking = all(isnan(x), axes);
    if (!is_position)
      return where(is_lacking, Real::quiet_NaN(), is_greatest ? max(numbers, axes) : min(numbers, axes));
    // The extreme may be the very infinity that stands in for NaN.
    const Tensor extreme = is_greatest ? max(numbers, axes, keepdims) : min(numbers, axes, keepdims);
    return where(is_lacking, -1, argmax(x == extreme, axes));
  }

  bool is_greatest;
  bool is_position;
};

}  // namespace

WEFT_REDUCE_BY(nansum, sum_of_numbers)
WEFT_REDUCE_BY(nanprod, product_of_numbers)
WEFT_REDUCE_BY(nanmean, mean_of_numbers)
WEFT_REDUCE_BY(nanmax, (ExtremeNumber{.is_greatest = true, .is_position = false}))
WEFT_REDUCE_BY(nanmin, (ExtremeNumber{.is_greatest = false, .is_position = false}))
WEFT_REDUCE_BY(nanargmax, (ExtremeNumber{.is_greatest = true, .is_position = true}))
WEFT_REDUCE_BY(nanargmin, (ExtremeNumber{.is_greatest = false, .is_position = true}))

Tensor nanvar(TensorRef x, Ddof ddof) {
  return lazy::reduce_by("nanvar", x, nullptr, false, SpreadOfNumbers{ddof, false});
}
Tensor nanvar(TensorRef x, const Axes& axes, Ddof ddof) {
  return lazy::reduce_by("nanvar", x, &axes, false, SpreadOfNumbers{ddof, false});
}
Tensor nanvar(TensorRef x, const Axes& axes, KeepDims, Ddof ddof) {
  return lazy::reduce_by("nanvar", x, &axes, true, SpreadOfNumbers{ddof, false});
}

Tensor nanstd(TensorRef x, Ddof ddof) {
  return lazy::reduce_by("nanstd", x, nullptr, false, SpreadOfNumbers{ddof, true});
}
Tensor nanstd(TensorRef x, const Axes& axes, Ddof ddof) {
  return lazy::reduce_by("nanstd", x, &axes, false, SpreadOfNumbers{ddof, true});
}
Tensor nanstd(TensorRef x, const Axes& axes, KeepDims, Ddof ddof) {
  return lazy::reduce_by("nanstd", x, &axes, true, SpreadOfNumbers{ddof, true});
}

Tensor nancumsum(TensorRef x, Axis axis) {
  const ir::CallSite site("nancumsum", x.line);
  return cumsum(with_nan_as(x, 0), axis);
}

Tensor nancumprod(TensorRef x, Axis axis) {
  const ir::CallSite site("nancumprod", x.line);
  return cumprod(with_nan_as(x, 1), axis);
}

}  // namespace weft

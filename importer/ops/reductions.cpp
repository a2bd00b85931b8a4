#include <weft/weft.h>

#include "importer/ops/helpers.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

// Each keeps the axes. `reduce` gives the result the type of the input again.
using Reduction = Tensor (*)(const Tensor&, const Axes&);

Tensor total(const Tensor& x, const Axes& axes) { return sum(x, axes, keepdims); }
Tensor product(const Tensor& x, const Axes& axes) { return prod(x, axes, keepdims); }
Tensor total_magnitude(const Tensor& x, const Axes& axes) { return total(abs(x), axes); }
Tensor total_square(const Tensor& x, const Axes& axes) { return total(square(x), axes); }

// weft's functions would take integers as f32.
Tensor as_float(const Tensor& x) { return ir::is_float(x.dtype()) ? x : x.to(f64); }
Tensor euclidean_norm(const Tensor& x, const Axes& axes) { return p_norm(as_float(x), 2, axes).value(); }
Tensor log_of_total(const Tensor& x, const Axes& axes) { return log(total(x.to(f64), axes)); }
Tensor log_of_total_exp(const Tensor& x, const Axes& axes) { return logsumexp(as_float(x), axes, keepdims); }

// An f64 cannot hold every integer of 64 bits, so quotients and remainders are added apart. It rounds towards
// 0.
Tensor average(const Tensor& x, const Axes& axes) {
  if (x.dtype() != i64 && x.dtype() != u64) return mean(as_float(x), axes, keepdims);
  const Tensor count = maximum(total(ones_like(x), axes), 1);
  const Tensor rest = total(remainder(x, count), axes);
  const Tensor below = total(floor_divide(x, count), axes) + floor_divide(rest, count);
  return where((below < 0) & (remainder(rest, count) != 0), below + 1, below);
}

Tensor greatest(const Tensor& x, const Axes& axes) {
  return is_empty_along(x, axes) ? full_like(total(x, axes), lowest_value(x.dtype()), x.dtype())
                                 : max(x, axes, keepdims);
}

Tensor least(const Tensor& x, const Axes& axes) {
  return is_empty_along(x, axes) ? full_like(total(x, axes), highest_value(x.dtype()), x.dtype())
                                 : min(x, axes, keepdims);
}

template <Reduction reduction>
Tensor reduce(const Call& c) {
  std::optional<Integers> named = c.constants("axes", 1).value_or(Integers());
  if (named->empty() && !c.flag("noop_with_empty_axes")) named.reset();
  const Axes axes = from_front(named, c[0].rank());
  const Tensor kept = reduction(widened(c[0]), axes).to(c[0].dtype());
  return c.flag("keepdims", true) ? kept : squeeze(kept, axes);
}

template <Tensor (*find)(TensorRef, const Axes&)>
Tensor position_of_extreme(const Call& c) {
  const int axis = c.axis(c[0].rank(), 0);
  const Tensor position =
      c.flag("select_last_index") ? c[0].shape(axis) - 1 - find(flip(c[0], axis), axis) : find(c[0], axis);
  return c.flag("keepdims", true) ? unsqueeze(position, axis) : position;
}

template <Tensor (*accumulate)(TensorRef, Axis), int identity>
Tensor prefix(const Call& c) {
  const std::int64_t axis = c.size(1).value();
  Tensor x = c.flag("reverse") ? flip(c[0], axis) : c[0];
  if (c.flag("exclusive")) x = pad_or_crop(x, from_front(axis, x.rank()), 1, -1, identity);
  x = accumulate(x, axis).to(c[0].dtype());
  return c.flag("reverse") ? flip(x, axis) : x;
}

Tensors top_k(const Call& c) {
  const int axis = c.axis(c[0].rank(), -1);
  const Dim k = c.has(1) ? c.size(1) : c.integer("k");
  const auto [values, positions] = topk(c[0], k, axis, {.largest = c.flag("largest", true)});
  return {values, positions};
}

}  // namespace

Rows reduction_rows() {
  constexpr std::string_view over_axes = "axes keepdims noop_with_empty_axes";
  return {
      {"ArgMax", position_of_extreme<argmax>, "axis keepdims select_last_index"},
      {"ArgMin", position_of_extreme<argmin>, "axis keepdims select_last_index"},
      {"CumProd", prefix<cumprod, 1>, "exclusive reverse"},
      {"CumSum", prefix<cumsum, 0>, "exclusive reverse"},
      {"ReduceL1", reduce<total_magnitude>, over_axes},
      {"ReduceL2", reduce<euclidean_norm>, over_axes},
      {"ReduceLogSum", reduce<log_of_total>, over_axes},
      {"ReduceLogSumExp", reduce<log_of_total_exp>, over_axes},
      {"ReduceMax", reduce<greatest>, over_axes},
      {"ReduceMean", reduce<average>, over_axes},
      {"ReduceMin", reduce<least>, over_axes},
      {"ReduceProd", reduce<product>, over_axes},
      {"ReduceSum", reduce<total>, over_axes},
      {"ReduceSumSquare", reduce<total_square>, over_axes},
      {"TopK", top_k, "axis k largest sorted"},
  };
}

}  // namespace weft::importer

#include "importer/ops/helpers.h"

#include <weft/weft.h>

#include <algorithm>
#include <cmath>

#include "ir/literal.h"

namespace weft::importer {
namespace {

Tensor from_literal(ir::Literal value) {
  return (ir::is_float(value.dtype) ? tensor(value.to_double()) : tensor(value.bits)).to(value.dtype);
}

}  // namespace

bool always_equal(const Dim& a, const Dim& b) { return (a - b).is_static() && a == b; }

Dim product_of_axes(const Tensor& x, int first, int last) {
  Dim product = 1;
  for (int axis = first; axis < last; ++axis) product *= x.shape(axis);
  return product;
}

Tensor along_axis(const Tensor& v, int axis, int rank) {
  Dims shape(rank, 1);
  shape[from_front(axis, rank)] = v.size();
  return reshape(v, shape);
}

Tensor pad_or_crop(Tensor x, int axis, const Dim& before, const Dim& after, const Operand& value) {
  const Dim front = before >= 0 ? before : 0;
  const Dim back = after >= 0 ? after : 0;
  if (!always_equal(front + back, 0)) x = pad(x, axis, front, back, value);
  const Dim cropped = front - before + back - after;
  if (always_equal(cropped, 0)) return x;
  return split_sizes(x, {front - before, x.shape(axis) - cropped, back - after}, axis)[1];
}

Tensor widened(const Tensor& x) { return ir::is_half(x.dtype()) ? x.to(f32) : x; }

Norm p_norm(const Tensor& x, int p, const Axes& axes) {
  const Tensor magnitudes = abs(widened(x));
  const Tensor largest = stop_gradient(is_empty_along(x, axes) ? sum(magnitudes, axes, keepdims)
                                                               : max(magnitudes, axes, keepdims));
  const double most = std::exp2(40. / p);
  const Tensor is_extreme = ((largest > most) & isfinite(largest)) | ((largest < 1 / most) & (largest > 0));
  const Tensor unit = where(is_extreme, largest, 1);
  const Tensor total = sum(pow(magnitudes / unit, p), axes, keepdims);
  if (p == 1) return {unit, total};
  return {unit, where(total == 0, 0, pow(where(total == 0, 1, total), 1. / p))};
}

bool is_empty_along(const Tensor& x, const Axes& axes) {
  return std::ranges::any_of(axes.values, [&](Axis axis) { return x.shape(axis) < 1; });
}

Tensor counted_from_front(const Tensor& index, const Dim& extent) {
  const Tensor wide = index.to(i64);
  return where(wide < 0, wide + extent, wide);
}

Tensor lowest_value(DType dtype) { return from_literal(ir::lowest(dtype)); }

Tensor highest_value(DType dtype) { return from_literal(ir::highest(dtype)); }

}  // namespace weft::importer

#include <weft/complex.h>
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/linalg.h>
#include <weft/move.h>
#include <weft/products.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "ir/expr.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

Tensor with_vectors_last(const Tensor& x, Axis axis) {
  return lazy::move_to_end(x, {lazy::normalize_axis(axis, x.rank())});
}

ir::Shape extents_along(const Tensor& x, const lazy::AxisList& axes) {
  ir::Shape extents;
  for (const std::int64_t axis : axes) extents.push_back(lazy::type_of(x).shape[axis]);
  return extents;
}

// `x` as one matrix, whose rows count through some of its axes, and whose columns through the others.
Tensor as_one_matrix(const Tensor& x, const lazy::AxisList& rows, const lazy::AxisList& columns) {
  return lazy::reshape_to(lazy::move_to_end(x, ir::formula::joined(rows, columns)),
                          {ir::product(extents_along(x, rows)), ir::product(extents_along(x, columns))});
}

}  // namespace

Tensor vecdot(TensorRef a, const Tensor& b, Axis axis) {
  const ir::CallSite site("vecdot", a.line);
  const Tensor left = with_vectors_last(a, axis);
  const Tensor right = with_vectors_last(b, axis);
  if (left.shape(-1) != right.shape(-1))
    ir::fail<ShapeError>("{} and {} differ along axis {}", lazy::describe(a), lazy::describe(b), axis.value);
  return squeeze(matmul(unsqueeze(conj(left), -2), unsqueeze(right, -1)), {-2, -1});
}

Tensor cross(TensorRef a, const Tensor& b, Axis axis) {
  const ir::CallSite site("cross", a.line);
  const lazy::Meeting both{a, b};
  const Tensor left = both.convert(with_vectors_last(a, axis), lazy::working_type(both.dtype()));
  const Tensor right = both.convert(with_vectors_last(b, axis), lazy::working_type(both.dtype()));
  if (left.shape(-1) != 3 || right.shape(-1) != 3) {
    ir::fail<ShapeError>("needs a length of 3 along axis {}, but got {} and {}", axis.value,
                         lazy::describe(a), lazy::describe(b));
  }
  const auto minor = [&](int i, int j) {
    return select(left, -1, i) * select(right, -1, j) - select(left, -1, j) * select(right, -1, i);
  };
  return stack({minor(1, 2), minor(2, 0), minor(0, 1)}, axis).to(both.dtype());
}

Tensor kron(TensorRef a, const Tensor& b) {
  const ir::CallSite site("kron", a.line);
  const int rank = std::max(a->rank(), b.rank());
  const auto extent = [&](const Tensor& x, int axis) {
    return axis < rank - x.rank() ? ir::Size(1) : lazy::type_of(x).shape[axis - rank + x.rank()];
  };
  ir::Shape blocks;
  ir::Shape within;
  ir::Shape whole;
  for (int axis = 0; axis < rank; ++axis) {
    blocks.insert(blocks.end(), {extent(a, axis), 1});
    within.insert(within.end(), {1, extent(b, axis)});
    whole.push_back(extent(a, axis) * extent(b, axis));
  }
  return lazy::reshape_to(lazy::reshape_to(a, blocks) * lazy::reshape_to(b, within), whole);
}

Tensor tensordot(TensorRef a, const Tensor& b, int count) {
  const ir::CallSite site("tensordot", a.line);
  if (count < 0) ir::fail<ValueError>("the number of axes is {}, which is negative", count);
  lazy::require_rank(a, count);
  lazy::require_rank(b, count);
  lazy::AxisList last(count);
  std::iota(last.begin(), last.end(), a->rank() - count);
  return tensordot(a, b, last, lazy::all_axes(count));
}

Tensor tensordot(TensorRef a, const Tensor& b, const Axes& of_a, const Axes& of_b) {
  const ir::CallSite site("tensordot", a.line);
  const lazy::AxisList summed_a = lazy::normalize_axes(of_a, a->rank());
  const lazy::AxisList summed_b = lazy::normalize_axes(of_b, b.rank());
  if (lazy::to_public(extents_along(a, summed_a)) != lazy::to_public(extents_along(b, summed_b))) {
    ir::fail<ShapeError>("the summed axes of {} are {}, but those of {} are {}", lazy::describe(a),
                         lazy::describe(extents_along(a, summed_a)), lazy::describe(b),
                         lazy::describe(extents_along(b, summed_b)));
  }
  const lazy::AxisList kept_a = lazy::other_axes(summed_a, a->rank());
  const lazy::AxisList kept_b = lazy::other_axes(summed_b, b.rank());
  return lazy::reshape_to(matmul(as_one_matrix(a, kept_a, summed_a), as_one_matrix(b, summed_b, kept_b)),
                          ir::formula::joined(extents_along(a, kept_a), extents_along(b, kept_b)));
}

Tensor matrix_power(TensorRef a, std::int64_t exponent) {
  const ir::CallSite site("matrix_power", a.line);
  if (a->rank() < 2 || a->shape(-1) != a->shape(-2))
    ir::fail<ShapeError>("needs square matrices, but got {}", lazy::describe(a));
  if (exponent == 0) return broadcast_to(eye(a->shape(-1), a->dtype()), a->shape());
  const DType dtype = exponent < 0 ? lazy::float_type(a->dtype()) : a->dtype();
  Tensor power = a->to(lazy::working_type(dtype));
  if (exponent < 0) power = inv(power);
  std::optional<Tensor> total;
  for (std::int64_t left = exponent; left != 0; left /= 2) {
    if (left != exponent) power = matmul(power, power);
    if (left % 2 != 0) total = total ? matmul(*total, power) : power;
  }
  return total->to(dtype);
}

}  // namespace weft

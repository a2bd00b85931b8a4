#pragma once

#include <utility>

#include "ir/views.h"
#include "lazy/borrowed.h"
#include "lazy/ops/arguments.h"

// The view primitives, for ops whose arguments are already checked and counted from 0.
namespace weft::lazy {

/// Op::reshape.
inline Tensor reshape_to(const Tensor& x, ir::Shape shape) {
  return record({.op = ir::Op::reshape, .sizes = std::move(shape)}, {x});
}

/// Op::broadcast_to.
inline Tensor stretch_to(const Tensor& x, ir::Shape shape) {
  return record({.op = ir::Op::broadcast_to, .sizes = std::move(shape)}, {x});
}

/// Op::transpose, unless `order` changes nothing.
inline Tensor permute(const Tensor& x, AxisList order) {
  if (std::ranges::is_sorted(order)) return unchanged(x);
  return record({.op = ir::Op::transpose, .ints = std::move(order)}, {x});
}

/// `x` with `axes` moved to the end, in the order given.
inline Tensor move_to_end(const Tensor& x, const AxisList& axes) {
  AxisList order = other_axes(axes, x.rank());
  order.insert(order.end(), axes.begin(), axes.end());
  return permute(x, std::move(order));
}

/// `x` back to front along `axis`.
inline Tensor reversed(const Tensor& x, int axis) { return record(ir::make_reversal(axis), {x}); }

/// Op::slice. Unless `length` is 0, all of it must lie inside.
inline Tensor narrow(const Tensor& x, int axis, const ir::Size& start, const ir::Size& length,
                     std::int64_t step = 1) {
  return record(ir::make_slice(axis, start, length, step), {x});
}

}  // namespace weft::lazy

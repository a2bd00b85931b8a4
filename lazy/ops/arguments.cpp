#include "lazy/ops/arguments.h"

#include <algorithm>
#include <numeric>

namespace weft::lazy {

AxisList normalize_axes(const Axes& axes, int rank) {
  AxisList list;
  list.reserve(axes.values.size());
  for (const Axis given : axes.values) {
    const int axis = normalize_axis(given, rank);
    if (std::ranges::count(list, axis) > 0) ir::fail<ShapeError>("axis {} is named twice", axis);
    list.push_back(axis);
  }
  return list;
}

AxisList all_axes(int rank) {
  AxisList list(rank);
  std::iota(list.begin(), list.end(), 0);
  return list;
}

AxisList other_axes(const AxisList& axes, int rank) {
  AxisList list = all_axes(rank);
  for (const std::int64_t axis : axes) std::erase(list, axis);
  return list;
}

void require_rank(const Tensor& x, int least) {
  if (x.rank() < least) ir::fail<ShapeError>("needs rank {} or more, but got {}", least, describe(x));
}

ir::Shape checked_shape(const Shape& shape) {
  ir::Shape sizes = to_ir(shape);
  for (const ir::Size& size : sizes) {
    if (!guards().at_most(0, size)) ir::fail<ShapeError>("the shape {} has a negative size", describe(sizes));
  }
  return sizes;
}

ir::Size checked_count(const Dim& count, std::string_view what) {
  const ir::Size& size = count.expression();
  if (!guards().at_most(0, size)) {
    ir::fail<ValueError>("{} must not be negative, but is {}", what, size.value());
  }
  return size;
}

Tensor checked_index(const Tensor& index) {
  if (!ir::is_integer(index.dtype())) {
    ir::fail<TypeError>("an index must be an integer, but got {}{}", describe(index),
                        index.dtype() == bool_ ? "; to apply a mask, use where" : "");
  }
  return index.to(i64);
}

std::string describe(const Tensor& x) { return ir::describe(type_of(x)); }

std::string describe(std::span<const ir::Size> shape) {
  std::string text;
  for (const ir::Size& size : shape) text += fmt::format("{}{}", text.empty() ? "" : ",", size.value());
  return '[' + text + ']';
}

}  // namespace weft::lazy

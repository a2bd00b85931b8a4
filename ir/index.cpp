#include "ir/index.h"

#include <algorithm>

namespace weft::ir {
namespace {

std::vector<int> long_axes(const Shape& shape) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

IndexedAxes::IndexedAxes(const Operation& operation, std::size_t operands) : first(operation.axis()) {
  if (info(operation.op).trait == Trait::reads_at) count = static_cast<int>(operands) - 1;
  if (info(operation.op).trait == Trait::writes_at) count = static_cast<int>(operands) - 2;
}

Shape IndexedAxes::spliced(Shape shape, const Shape& other) const {
  std::copy_n(other.begin() + first, count, shape.begin() + first);
  return shape;
}

Index reshaped_index(const Index& index, const Shape& shape, const Shape& operand) {
  const std::vector<int> all_from = long_axes(shape);
  const std::vector<int> all_to = long_axes(operand);
  std::span<const int> from = all_from;
  std::span<const int> to = all_to;
  Index mapped(operand.size());
  // Axes that both ends share map straight across, with no division for the algebra to undo.
  while (!from.empty() && !to.empty() && shape[from.front()] == operand[to.front()]) {
    mapped[to.front()] = index[from.front()];
    from = from.subspan(1);
    to = to.subspan(1);
  }
  while (!from.empty() && !to.empty() && shape[from.back()] == operand[to.back()]) {
    mapped[to.back()] = index[from.back()];
    from = from.first(from.size() - 1);
    to = to.first(to.size() - 1);
  }
  Size offset = 0;
  for (const int axis : from) offset = offset * shape[axis] + index[axis];
  for (; to.size() > 1; to = to.first(to.size() - 1)) {
    const Size& extent = operand[to.back()];
    const Size outer = floor_div(offset, extent);
    mapped[to.back()] = offset - outer * extent;
    offset = outer;
  }
  if (!to.empty()) mapped[to.front()] = offset;
  return mapped;
}

Index make_full_index(const Shape& shape) {
  Index index;
  for (const Size& extent : shape) index.push_back(extent == 1 ? Size(0) : Size(make_index("i", extent)));
  return index;
}

Size flat_offset(std::span<const Size> index, std::span<const Size> shape) {
  Size offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + index[axis];
  return offset;
}

Index broadcast_index(const Index& index, const Shape& operand) {
  Index mapped(index.end() - std::ssize(operand), index.end());
  for (std::size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) mapped[axis] = 0;
  }
  return mapped;
}

Value through_reshapes(const Graph& graph, Value value) {
  for (const Node* node = graph.producer(value); node != nullptr && node->op() == Op::reshape;
       node = graph.producer(value)) {
    value = node->operands.front();
  }
  return value;
}

std::int64_t even_share(const Size& extent, std::int64_t longest) {
  if (!extent.is_constant() || extent == 0) return longest;
  return ceil_div(extent, ceil_div(extent, longest)).constant();
}

Size in_first_block(const Size& size) {
  return substitute(
      size, [](const Symbol& symbol) { return symbol->bound ? std::optional<Size>(0) : std::nullopt; });
}

}  // namespace weft::ir

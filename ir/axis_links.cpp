#include "ir/axis_links.h"

#include <algorithm>

#include "ir/index.h"

namespace weft::ir {
namespace {

constexpr int mixed_axis = -1;

// An axis survives a reshape if it keeps its extent and has as many elements before it.
int axis_after_reshape(const Shape& from, int axis, const Shape& to) {
  const Size before = product(std::span(from).first(axis));
  for (int candidate = 0; candidate < std::ssize(to); ++candidate) {
    if (to[candidate] == from[axis] && product(std::span(to).first(candidate)) == before) return candidate;
  }
  return mixed_axis;
}

int result_axis(const Graph& graph, const Node& node, int operand, int axis) {
  const Operation& operation = node.operation;
  const Type& from = graph.type(node.operands[operand]);
  const Type& to = graph.type(node.result());
  const int from_end = from.rank() - axis;
  const int aligned = to.rank() - from_end;
  switch (node.op()) {
    case Op::broadcast_to:
    case Op::pack:
      return aligned;
    case Op::reshape:
      return axis_after_reshape(from.shape, axis, to.shape);
    case Op::transpose:
      return static_cast<int>(std::ranges::find(operation.ints, axis) - operation.ints.begin());
    case Op::gather:
      return operand == 0 && IndexedAxes(node).contains(axis) ? mixed_axis : axis;
    case Op::scatter:
      return IndexedAxes(node).contains(axis) ||
                     graph.type(node.operands.back()).shape[axis] != to.shape[axis]
                 ? mixed_axis
                 : axis;
    case Op::argsort:
    case Op::flip:
    case Op::slice:
    case Op::dynamic_slice:
    case Op::update_slice:
    case Op::concatenate:
      return IndexedAxes(node).contains(axis) ? mixed_axis : axis;
    case Op::window:
      return axis == operation.axis() ? mixed_axis : axis < operation.axis() ? axis : axis + 1;
    case Op::matmul:
      return from_end == (operand == 0 ? 1 : 2) ? mixed_axis : aligned;
    case Op::tiled_matmul:
      if (operand == 0) return from_end == 1 ? mixed_axis : aligned;
      return from_end <= 3 ? mixed_axis : aligned + 1;
    case Op::tiled_conv:
      return operand == 0 && axis == 0 ? 0 : mixed_axis;
    default:
      break;
  }
  if (node.kind() == OpKind::elementwise) return aligned;
  if (node.kind() != OpKind::reduction || !operation.sizes.empty() ||
      std::ranges::count(operation.ints, axis) > 0)
    return mixed_axis;
  return axis - static_cast<int>(std::ranges::count_if(operation.ints,
                                                       [&](std::int64_t removed) { return removed < axis; }));
}

}  // namespace

std::vector<AxisLink> axis_links(const Graph& graph, const Node& node) {
  std::vector<AxisLink> links;
  for (int operand = 0; operand < std::ssize(node.operands); ++operand) {
    const Shape& shape = graph.type(node.operands[operand]).shape;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const int linked = shape[axis] == 1 ? mixed_axis : result_axis(graph, node, operand, axis);
      if (linked != mixed_axis) links.push_back({operand, axis, linked});
    }
  }
  return links;
}

}  // namespace weft::ir

#pragma once

#include "ir/graph.h"

// The axis map of each op: which element of an operand a given element of the result comes from.
namespace weft::ir {

/// A position in a tensor, one expression for each axis. On an axis of size 1 it is the constant 0.
using Index = std::vector<Size>;

/// The axes that an op with an `axis` acts along. That is one, but a move has one for each of its starts or
/// indices, which are its operands from 1 on.
struct IndexedAxes {
  /// Of `operation` applied to so many operands.
  IndexedAxes(const Operation& operation, std::size_t operands);
  /// Of `node`.
  explicit IndexedAxes(const Node& node) : IndexedAxes(node.operation, node.operands.size()) {}

  int first;
  int count = 1;

  /// Whether `axis` is one of them.
  [[nodiscard]] bool contains(int axis) const { return axis >= first && axis < first + count; }
  /// `shape` with the extents that `other` has along them.
  [[nodiscard]] Shape spliced(Shape shape, const Shape& other) const;
};

/// An index of new symbols that ranges over all of `shape`.
Index make_full_index(const Shape& shape);

/// How many elements lie before `index` in a dense, row-major `shape`.
Size flat_offset(std::span<const Size> index, std::span<const Size> shape);

/// The element of an operand of shape `operand` that broadcasting pairs with `index`.
Index broadcast_index(const Index& index, const Shape& operand);

/// The element of a tensor of shape `operand` that lies at `index` once it is reshaped to `shape`.
Index reshaped_index(const Index& index, const Shape& shape, const Shape& operand);

/// The element of its operand that a view shows at `index`.
Index viewed_index(const Graph& graph, const Node& view, const Index& index);

/// The value whose bytes `value` shares: itself, less any reshapes.
Value through_reshapes(const Graph& graph, Value value);

/// The shortest length that covers a constant `extent` in as few parts as `longest` does; or else `longest`.
std::int64_t even_share(const Size& extent, std::int64_t longest);

/// `size` with every loop index at 0. Of the blocks that an axis is cut into, the first is the largest.
Size in_first_block(const Size& size);

}  // namespace weft::ir

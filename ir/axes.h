#pragma once

#include "ir/graph.h"

// All that follows from the AxisRule and the attributes in the row of an op.
namespace weft::ir {

/// Whether the row of `op` lists the attribute.
inline bool takes(Op op, Attr name) { return std::ranges::count(info(op).attributes, name) > 0; }
/// Whether `op` can make an axis that comes from no operand, as a source or a broadcast does.
inline bool makes_axes(Op op) {
  return takes(op, Attr::shape) && info(op).axes.kind != AxisRule::Kind::reshaping;
}
/// Whether `op` is a composite with more than one result. They all have the same leading axes.
inline bool has_several_results(Op op) {
  const std::string_view signature = info(op).axes.signature;
  return signature.find(',', signature.find('>')) != std::string_view::npos;
}
/// The axes of its first operand that an op `along` axes names. In the result, each has become the same
/// number of axes: none for a reduction, and two for a window.
std::vector<std::int64_t> named_axes(const Operation& operation, std::size_t operands);
/// The rank at which an operand lines up with a result of `rank`, if it broadcasts.
int aligned_rank(Op op, int operand, int rank);
/// `operation` for operands that have one more axis in front, which it leaves as it is.
Operation with_leading_axis(Operation operation, const Size& extent);
/// The axis of the result that runs side by side with one of an operand, unless the node mixes that.
std::optional<int> result_axis(const Graph& graph, const Node& node, int operand, int axis);

/// An axis of an operand and one of the result that run side by side: a block of the result along its axis
/// needs only the same block of the operand.
struct AxisLink {
  int operand;
  int operand_axis;
  int result_axis;
};

/// The links of a node. Axes of size 1 have none. Any other axis of an operand that has none
/// is mixed into the result; so is one of the result, unless its op makes_axes.
std::vector<AxisLink> axis_links(const Graph& graph, const Node& node);

}  // namespace weft::ir

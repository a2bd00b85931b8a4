#pragma once

#include "ir/graph.h"

namespace weft::ir {

/// An axis of an operand and one of the result that run side by side: a block of the result along its axis
/// needs only the same block of the operand.
struct AxisLink {
  int operand;
  int operand_axis;
  int result_axis;
};

/// The links of a node without regions. Axes of size 1 have none. Any other axis of an operand that has none
/// is mixed into the result; so is one of the result, unless the node is a source or a broadcast_to.
std::vector<AxisLink> axis_links(const Graph& graph, const Node& node);

}  // namespace weft::ir

#include "jit/fusion/epilogues.h"

#include <algorithm>
#include <ranges>

#include "ir/index.h"

namespace weft::jit {
namespace {

// Whether each element of `operand` goes into one of the result, along the same axes.
bool goes_element_by_element(const ir::Graph& graph, const ir::Node& node, ir::Value operand) {
  if (node.kind() != ir::OpKind::elementwise && node.op() != ir::Op::reshape) return false;
  const auto long_axes = std::views::filter([](const ir::Size& extent) { return extent != 1; });
  return std::ranges::equal(graph.type(operand).shape | long_axes,
                            graph.type(node.result()).shape | long_axes);
}

}  // namespace

std::vector<bool> epilogue_ends(const ir::Graph& graph) {
  std::vector<bool> leaves(graph.definitions.size());  // Some reader takes it otherwise.
  for (const ir::Value result : graph.results) leaves[result.id] = true;
  for (const ir::Node& node : graph.nodes) {
    for (const ir::Value operand : node.operands)
      leaves[operand.id] = leaves[operand.id] || !goes_element_by_element(graph, node, operand);
  }
  std::vector<bool> goes_on(graph.definitions.size());
  std::vector<bool> ends(graph.definitions.size());
  for (const ir::Node& node : graph.nodes) {
    if (node.op() != ir::Op::tiled_matmul &&
        std::ranges::none_of(node.operands, [&](ir::Value operand) { return goes_on[operand.id]; }))
      continue;
    goes_on[node.result().id] = !leaves[node.result().id];
    const ir::Value stored = ir::through_reshapes(graph, node.result());
    if (leaves[node.result().id] && graph.producer(stored)->kind() == ir::OpKind::elementwise)
      ends[stored.id] = true;
  }
  return ends;
}

}  // namespace weft::jit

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

// A product that is only summed, as a square in a norm is, belongs in that sum if its factor has other
// readers. The epilogue would otherwise store both.
void leave_before_term(const ir::Graph& graph, ir::Value term, const std::vector<int>& uses,
                       std::vector<bool>& leaves) {
  const ir::Node* product = graph.producer(term);
  if (product == nullptr || product->op() != ir::Op::mul || uses[term.id] > 1) return;
  for (const ir::Value factor : product->operands) {
    if (uses[factor.id] > std::ranges::count(product->operands, factor)) leaves[factor.id] = true;
  }
}

}  // namespace

std::vector<bool> epilogue_ends(const ir::Graph& graph) {
  std::vector<bool> leaves(graph.definitions.size());  // Some reader takes it otherwise.
  for (const ir::Value result : graph.results) leaves[result.id] = true;
  for (const ir::Node& node : graph.nodes) {
    for (const ir::Value operand : node.operands)
      leaves[operand.id] = leaves[operand.id] || !goes_element_by_element(graph, node, operand);
  }
  const std::vector<int> uses = graph.use_counts();
  for (const ir::Node& node : graph.nodes) {
    if (node.kind() == ir::OpKind::reduction) leave_before_term(graph, node.operands.front(), uses, leaves);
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

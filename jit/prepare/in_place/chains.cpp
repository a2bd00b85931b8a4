#include "jit/prepare/in_place/chains.h"

#include <algorithm>
#include <set>

#include "ir/index.h"
#include "ir/updates.h"
#include "jit/fusion/storage.h"

namespace weft::jit {

std::optional<int> chained_operand(const ir::Graph& graph, ir::Value value) {
  const ir::Node* node = graph.producer(value);
  if (node == nullptr) return std::nullopt;
  if (ir::is_update(node->op()) || node->op() == ir::Op::reshape || node->op() == ir::Op::donate) return 0;
  if (node->op() != ir::Op::cond && !ir::is_loop(node->op())) return std::nullopt;
  const auto result = std::ranges::find(node->results, value) - node->results.begin();
  for (const auto& region : node->operation.regions) {
    const auto start = std::ranges::find(region->parameters, chain_start(*region, region->results[result]));
    const auto operand = static_cast<int>(start - region->parameters.begin());
    if (node->op() == ir::Op::cond
            ? start != region->parameters.end()
            : operand == result && result < ir::LoopLayout::of(node->operation).carries)
      return operand;
  }
  return std::nullopt;
}

ir::Value chain_start(const ir::Graph& graph, ir::Value value) {
  while (const auto operand = chained_operand(graph, value))
    value = graph.producer(value)->operands[*operand];
  return value;
}

bool is_used_in_parts(const ir::Graph& graph, ir::Value value) {
  const ir::Value start = chain_start(graph, value);
  if (graph.producer(start) != nullptr) return false;
  std::set<ir::Value> links{start};
  bool is_read = false;
  for (const ir::Node& node : graph.nodes) {
    if (std::ranges::none_of(node.operands, [&](ir::Value operand) { return links.contains(operand); }))
      continue;
    if (node.op() == ir::Op::dynamic_slice) {
      is_read = true;
    } else if (node.op() == ir::Op::update_slice || node.op() == ir::Op::donate ||
               node.op() == ir::Op::reshape) {
      links.insert(node.result());
    } else {
      return false;
    }
  }
  return is_read;
}

}  // namespace weft::jit

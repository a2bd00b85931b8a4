#include <ranges>

#include "ir/builder.h"
#include "ir/passes/passes.h"

namespace weft::ir {
namespace {

// Whether the last bit of an operand can move the result of `node` by a whole step.
bool takes_steps(const Graph& graph, const Node& node) {
  return info(node.op()).trait == Trait::rounds || node.op() == Op::remainder ||
         (node.op() == Op::cast && is_integer(graph.type(node.result()).dtype));
}

// By value: whether it is a float that reaches such a step, by way of elementwise ops, views and moves.
std::vector<bool> find_stepped(const Graph& graph) {
  std::vector<bool> stepped(graph.definitions.size());
  for (const Node& node : graph.nodes | std::views::reverse) {
    const bool passes_on =
        node.kind() == OpKind::elementwise || node.kind() == OpKind::view || node.kind() == OpKind::move;
    if (!passes_on || !(takes_steps(graph, node) || stepped[node.result().id])) continue;
    for (const Value operand : node.operands) stepped[operand.id] = is_float(graph.type(operand).dtype);
  }
  return stepped;
}

Values fuse(const Site& site, const std::vector<bool>& old_stepped) {
  const Op op = site.operation.op;
  if ((op != Op::add && op != Op::sub) || old_stepped[site.old_node.result().id]) return site.keep();
  Builder& builder = site.builder;
  for (const int side : {0, 1}) {
    const Node* product = builder.graph().producer(site.operands[side]);
    if (product == nullptr || product->op() != Op::mul || site.old_uses[site.old_node.operands[side].id] != 1)
      continue;
    if (!is_float(builder.type(product->result()).dtype)) continue;
    Values operands{product->operands[0], product->operands[1], site.operands[1 - side]};
    if (op == Op::sub) {
      Value& subtracted = side == 0 ? operands[2] : operands[0];
      subtracted = builder.apply(Op::neg, {subtracted});
    }
    return {builder.apply(Op::fma, std::move(operands))};
  }
  return site.keep();
}

}  // namespace

Graph fuse_multiply_adds(const Graph& graph, Guards& guards) {
  const RuleFactory make_rule = [](const Graph& old_graph) {
    return [stepped = find_stepped(old_graph)](const Site& site) { return fuse(site, stepped); };
  };
  return remove_dead_code(rewrite(graph, guards, make_rule));
}

}  // namespace weft::ir

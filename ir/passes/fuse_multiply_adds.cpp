#include "ir/builder.h"
#include "ir/passes/passes.h"

namespace weft::ir {
namespace {

Values fuse(const Site& site, const std::vector<int>& old_uses) {
  const Op op = site.operation.op;
  if (op != Op::add && op != Op::sub) return site.keep();
  Builder& builder = site.builder;
  for (const int side : {0, 1}) {
    const Node* product = builder.graph().producer(site.operands[side]);
    if (product == nullptr || product->op() != Op::mul || old_uses[site.old_node.operands[side].id] != 1)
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
  return remove_dead_code(rewrite(graph, guards, RuleFactory([](const Graph& old_graph) {
                                    return [uses = old_graph.use_counts()](const Site& site) {
                                      return fuse(site, uses);
                                    };
                                  })));
}

}  // namespace weft::ir

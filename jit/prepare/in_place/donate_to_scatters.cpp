#include "ir/builder.h"
#include "jit/fusion/storage.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

ir::Values donate_to_scatter(const ir::Site& site, const ir::Graph& old_graph, const std::vector<int>& uses) {
  if (site.operation.op != ir::Op::scatter) return site.keep();
  const ir::Value self = site.old_node.operands.front();
  if (donated_to(old_graph, self)) return site.keep();
  // A parameter is the caller's, and a reshape lies in the memory of its operand.
  const ir::Node* producer = old_graph.producer(self);
  const bool is_dead = producer != nullptr && producer->op() != ir::Op::reshape && uses[self.id] == 1;
  ir::Values operands = site.operands;
  if (!is_dead) operands.front() = site.builder.apply(ir::Op::copy, {operands.front()});
  operands.front() = site.builder.apply({.op = ir::Op::donate, .ints = {0}}, {operands.front()});
  return site.builder.add(site.operation, std::move(operands));
}

}  // namespace

ir::Graph donate_to_scatters(ir::Graph graph, ir::Guards& guards) {
  bool scatters = false;
  ir::for_each_operation(
      graph, [&](const ir::Operation& operation) { scatters = scatters || operation.op == ir::Op::scatter; });
  if (!scatters) return graph;
  return ir::rewrite(graph, guards, ir::RuleFactory([](const ir::Graph& old_graph) {
                       return [&old_graph, uses = old_graph.use_counts()](const ir::Site& site) {
                         return donate_to_scatter(site, old_graph, uses);
                       };
                     }));
}

}  // namespace weft::jit

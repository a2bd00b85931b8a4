#include <ranges>

#include "ir/external.h"
#include "ir/passes/passes.h"
#include "ir/ports.h"

namespace weft::ir {
namespace {

// Which of a node's operands and results must stay. A carry that a live result reads must be computed for the
// next step, and may read further ones.
Ports needs_of(const Node& node, const Mask& live, RegionAnswers& live_in) {
  Ports ports{Mask(node.operands.size()), items_of(node.results, live)};
  if (!any_set(ports.results) && is_ordered(node)) ports.results.front() = true;
  const bool needed = any_set(ports.results);
  const bool has_predicate = node.op() == Op::while_loop || node.op() == Op::cond;
  const bool can_shrink = has_predicate || node.op() == Op::scan || node.op() == Op::associative_scan;
  if (!can_shrink || !needed) return {Mask(node.operands.size(), needed), Mask(node.results.size(), needed)};
  if (has_predicate) ports.operands.front() = true;
  return flow_backward(node, std::move(ports), live_in);
}

Mask live_values(const Graph& graph, const Mask& wanted_results, RegionAnswers& live_in) {
  Mask live(graph.definitions.size());
  for (const Value result : flagged(graph.results, wanted_results)) live[result.id] = true;
  for (const Node& node : graph.nodes | std::views::reverse) {
    for (const Value operand : flagged(node.operands, needs_of(node, live, live_in).operands))
      live[operand.id] = true;
  }
  return live;
}

// `graph` with only the parameters and results that `needs` keeps.
Graph prune(const Graph& graph, const Ports& needs, RegionAnswers& live_in) {
  const Mask& live = live_in(graph, needs.results);
  Graph pruned;
  pruned.symbols = graph.symbols;
  Values renamed(graph.definitions.size());
  for (const Value parameter : flagged(graph.parameters, needs.operands)) {
    renamed[parameter.id] = pruned.add_parameter(graph.type(parameter));
  }
  for (const Node& node : graph.nodes) {
    const Ports kept = needs_of(node, live, live_in);
    if (!any_set(kept.results)) continue;
    Operation operation = regrouped(node.operation, [&](int i) { return kept.operands[i] ? 1 : 0; });
    if (operation.has(Attr::stack)) {
      LoopLayout layout = LoopLayout::of(operation);
      layout.output_axes =
          flagged(layout.output_axes, {kept.results.begin() + node.operation.carries(), kept.results.end()});
      operation.ints = layout.replace({}, {}).ints;
    }
    for (auto& region : operation.regions) {
      if (node.op() == Op::call) continue;
      region = std::make_shared<const Graph>(
          holds_rule(node.op())
              ? remove_dead_code(*region)
              : prune(*region, {for_parameters(node.operation, kept.operands), kept.results}, live_in));
    }
    const Values results = flagged(node.results, kept.results);
    const Values added = pruned.add_node(
        std::move(operation), items_of(flagged(node.operands, kept.operands), renamed), graph.types(results));
    set_items(results, added, renamed);
  }
  pruned.results = items_of(flagged(graph.results, needs.results), renamed);
  return pruned;
}

}  // namespace

Graph remove_dead_code(const Graph& graph) {
  RegionAnswers live_in(live_values);
  return prune(graph, {Mask(graph.parameters.size(), true), Mask(graph.results.size(), true)}, live_in);
}

}  // namespace weft::ir

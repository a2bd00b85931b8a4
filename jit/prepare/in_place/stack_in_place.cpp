#include <algorithm>
#include <map>

#include "ir/builder.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

// The stacked outputs whose only use is a transpose that moves axis 0 alone, and where that moves it to.
std::map<ir::Value, int> moved_outputs(const ir::Graph& graph) {
  const std::vector<int> uses = graph.use_counts();
  std::map<ir::Value, int> moved;
  for (const ir::Node& node : graph.nodes) {
    if (node.op() != ir::Op::transpose) continue;
    const ir::Value output = node.operands.front();
    const ir::Node* scan = graph.producer(output);
    if (scan == nullptr || scan->op() != ir::Op::scan || uses[output.id] != 1) continue;
    const bool is_carry = std::ranges::find(scan->results, output) - scan->results.begin() <
                          ir::LoopLayout::of(scan->operation).carries;
    std::vector<std::int64_t> others = node.operation.order();
    const auto steps = others.erase(std::ranges::find(others, 0));
    if (!is_carry && std::ranges::is_sorted(others)) moved.emplace(output, steps - others.begin());
  }
  return moved;
}

ir::Values restack(const ir::Site& site, const std::map<ir::Value, int>& moved) {
  if (site.operation.op == ir::Op::transpose && moved.contains(site.old_node.operands.front()))
    return site.operands;
  if (std::ranges::none_of(site.old_node.results, [&](ir::Value result) { return moved.contains(result); }))
    return site.keep();
  ir::LoopLayout layout = ir::LoopLayout::of(site.operation);
  for (const ir::Value output : std::span(site.old_node.results).subspan(layout.carries))
    layout.output_axes.push_back(moved.contains(output) ? moved.at(output) : 0);
  return site.builder.add(layout.replace(site.operation, *site.operation.regions.front()), site.operands);
}

}  // namespace

ir::Graph stack_in_place(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards, ir::RuleFactory([](const ir::Graph& old_graph) {
                       return [moved = moved_outputs(old_graph)](const ir::Site& site) {
                         return restack(site, moved);
                       };
                     }));
}

}  // namespace weft::jit

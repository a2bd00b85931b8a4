#include "ir/transforms/vmap/mapped.h"

#include <algorithm>

#include "ir/transforms/vmap.h"

namespace weft::ir {

autodiff::Ports batching::mapped_ports(const Node& node, Mask operands) {
  const bool any = std::ranges::count(operands, true) > 0;
  autodiff::Ports ports{std::move(operands), Mask(node.results.size(), any)};
  if (!any || !autodiff::runs_regions(node)) return ports;

  const bool has_predicate = node.op() == Op::cond || node.op() == Op::while_loop;
  ports.results.flip();
  do {
    for (const auto& region : node.operation.regions) {
      const Mask inside = mapped_results(*region, autodiff::parameter_flags(node.operation, ports.operands));
      for (std::size_t i = 0; i < inside.size(); ++i) {
        if (inside[i] || (has_predicate && ports.operands.front())) ports.results[i] = true;
      }
    }
  } while (autodiff::close_cycles(node, ports));
  return ports;
}

Mask mapped_results(const Graph& graph, const Mask& mapped) {
  Mask all(graph.definitions.size());
  const auto define = [&](const Values& values, const Mask& flags) {
    for (const Value value : autodiff::flagged(values, flags)) all[value.id] = true;
  };
  define(graph.parameters, mapped);
  for (const Node& node : graph.nodes)
    define(node.results, batching::mapped_ports(node, autodiff::flags_of(node.operands, all)).results);
  return autodiff::flags_of(graph.results, all);
}

}  // namespace weft::ir

#include "ir/transforms/vmap/mapped.h"

#include <algorithm>

#include "ir/transforms/vmap.h"

namespace weft::ir {
namespace {

autodiff::Ports ports_of(const Node& node, Mask operands, RegionAnswers& results_in) {
  const bool any = std::ranges::count(operands, true) > 0;
  autodiff::Ports ports{std::move(operands), Mask(node.results.size(), any)};
  if (!any || !autodiff::runs_regions(node)) return ports;

  const bool has_predicate = node.op() == Op::cond || node.op() == Op::while_loop;
  ports.results = Mask(node.results.size());
  do {
    for (const auto& region : node.operation.regions) {
      const Mask& inside = results_in(*region, autodiff::parameter_flags(node.operation, ports.operands));
      for (std::size_t i = 0; i < inside.size(); ++i) {
        if (inside[i] || (has_predicate && ports.operands.front())) ports.results[i] = true;
      }
    }
  } while (autodiff::close_cycles(node, ports));
  return ports;
}

Mask results_of(const Graph& graph, const Mask& mapped, RegionAnswers& results_in) {
  Mask all(graph.definitions.size());
  const auto define = [&](const Values& values, const Mask& flags) {
    for (const Value value : autodiff::flagged(values, flags)) all[value.id] = true;
  };
  define(graph.parameters, mapped);
  for (const Node& node : graph.nodes)
    define(node.results, ports_of(node, autodiff::flags_of(node.operands, all), results_in).results);
  return autodiff::flags_of(graph.results, all);
}

}  // namespace

autodiff::Ports batching::mapped_ports(const Node& node, Mask operands) {
  RegionAnswers results_in(results_of);
  return ports_of(node, std::move(operands), results_in);
}

Mask mapped_results(const Graph& graph, const Mask& mapped) {
  return RegionAnswers(results_of)(graph, mapped);
}

}  // namespace weft::ir

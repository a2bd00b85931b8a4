#include "ir/transforms/vmap/items.h"

#include "ir/transforms/vmap.h"

namespace weft::ir {
namespace {

Ports ports_of(const Node& node, const Mask& operands, RegionAnswers& results_in) {
  if (!any_set(operands) || !autodiff::runs_regions(node.operation))
    return {operands, Mask(node.results.size(), any_set(operands))};
  return flow_forward(node, operands, results_in, node.op() == Op::cond || node.op() == Op::while_loop);
}

Mask results_of(const Graph& graph, const Mask& mapped, RegionAnswers& results_in) {
  return propagate(graph, mapped, [&](const Node& node, const Mask& operands) {
    return ports_of(node, operands, results_in).results;
  });
}

}  // namespace

Ports batching::mapped_ports(const Node& node, const Mask& operands) {
  RegionAnswers results_in(results_of);
  return ports_of(node, operands, results_in);
}

Mask mapped_results(const Graph& graph, const Mask& mapped) {
  return RegionAnswers(results_of)(graph, mapped);
}

}  // namespace weft::ir

#include "ir/transforms/activity.h"

#include <algorithm>
#include <ranges>

namespace weft::ir::autodiff {
namespace {

void set_floats(const Graph& graph, const Values& values, const Mask& chosen, Mask& flags) {
  for (const Value value : flagged(values, chosen)) flags[value.id] = is_inexact(graph.type(value).dtype);
}

// These are constant wherever they are continuous, or are declared so.
bool is_flat(Op op) { return info(op).trait == Trait::rounds || op == Op::stop_gradient; }

// The operands that every result depends on, where the node's regions do not decide that.
Mask plain_inputs(const Node& node) {
  Mask inputs(node.operands.size(), !is_flat(node.op()));
  const Operation& operation = node.operation;
  if (node.op() == Op::custom_root) {
    std::fill_n(inputs.begin(), 2 * operation.values(), false);
  } else if (holds_rule(node.op())) {
    const int copies = node.op() == Op::custom_gradient ? 2 : 1;
    std::fill(inputs.begin() + copies * operation.values() + operation.arguments(), inputs.end(), false);
  }
  return inputs;
}

Ports varied_ports(const Node& node, const Mask& varied, RegionAnswers& varied_in) {
  const Mask operands = items_of(node.operands, varied);
  if (runs_regions(node.operation)) return flow_forward(node, operands, varied_in);
  return {operands, Mask(node.results.size(), any_set(flagged(operands, plain_inputs(node))))};
}

Ports useful_ports(const Node& node, const Mask& useful, RegionAnswers& useful_in) {
  Ports ports{Mask(node.operands.size()), items_of(node.results, useful)};
  if (!any_set(ports.results)) return ports;
  return runs_regions(node.operation) ? flow_backward(node, ports, useful_in)
                                      : Ports{plain_inputs(node), ports.results};
}

Mask varied_values(const Graph& graph, const Mask& parameters, RegionAnswers& varied_in) {
  Mask varied(graph.definitions.size());
  set_floats(graph, graph.parameters, parameters, varied);
  for (const Node& node : graph.nodes)
    set_floats(graph, node.results, varied_ports(node, varied, varied_in).results, varied);
  return varied;
}

Mask varied_results(const Graph& graph, const Mask& parameters, RegionAnswers& varied_in) {
  return items_of(graph.results, varied_values(graph, parameters, varied_in));
}

Mask useful_values(const Graph& graph, const Mask& results, RegionAnswers& useful_in) {
  Mask useful(graph.definitions.size());
  set_floats(graph, graph.results, results, useful);
  for (const Node& node : graph.nodes | std::views::reverse)
    set_floats(graph, node.operands, useful_ports(node, useful, useful_in).operands, useful);
  return useful;
}

Mask both_set(Mask a, const Mask& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = a[i] && b[i];
  return a;
}

}  // namespace

Activity::Activity(const Graph& graph, const Mask& varying, const Mask& wanted)
    : varied_in_(varied_results),
      useful_in_(useful_values),
      varied_(varied_values(graph, varying, varied_in_)),
      useful_(useful_in_(graph, wanted)) {}

bool Activity::is_active(const Node& node) const {
  return std::ranges::any_of(node.results,
                             [&](Value value) { return varied_[value.id] && useful_[value.id]; });
}

Ports Activity::ports(const Node& node) {
  const Ports varied = varied_ports(node, varied_, varied_in_);
  const Ports useful = useful_ports(node, useful_, useful_in_);
  return {both_set(varied.operands, useful.operands), both_set(varied.results, useful.results)};
}

}  // namespace weft::ir::autodiff

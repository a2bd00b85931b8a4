#include "ir/transforms/activity.h"

#include <algorithm>
#include <ranges>

namespace weft::ir::autodiff {
namespace {

bool any_set(const Mask& flags) { return std::ranges::find(flags, true) != flags.end(); }

void set_floats(const Graph& graph, const Values& values, const Mask& chosen, Mask& flags) {
  for (const Value value : flagged(values, chosen)) flags[value.id] = is_float(graph.type(value).dtype);
}

// These are constant wherever they are continuous, or are declared so.
bool is_flat(Op op) { return info(op).trait == Trait::rounds || op == Op::stop_gradient; }

// How many of the first results of its region come back as parameters.
std::size_t recurring(const Node& node) {
  if (node.op() == Op::associative_scan) return node.results.size();
  return is_loop(node.op()) ? LoopLayout::of(node.operation).carries : 0;
}

// The operands that every result depends on, where the node's regions do not decide that.
Mask plain_inputs(const Node& node) {
  Mask inputs(node.operands.size(), !is_flat(node.op()));
  if (node.op() == Op::custom_gradient) {
    const auto [values, arguments] = CustomGradientLayout::of(node.operation);
    std::fill(inputs.begin() + values + values + arguments, inputs.end(), false);
  }
  return inputs;
}

Ports varied_ports(const Node& node, const Mask& varied, RegionAnswers& varied_in) {
  Ports ports{flags_of(node.operands, varied), Mask(node.results.size())};
  if (!runs_regions(node)) {
    ports.results.assign(node.results.size(), any_set(flagged(ports.operands, plain_inputs(node))));
    return ports;
  }
  do {
    for (const auto& region : node.operation.regions) {
      const Mask& inside = varied_in(*region, parameter_flags(node.operation, ports.operands));
      for (std::size_t i = 0; i < ports.results.size(); ++i) {
        if (inside[region->results[i].id]) ports.results[i] = true;
      }
    }
  } while (close_cycles(node, ports));
  return ports;
}

Ports useful_ports(const Node& node, const Mask& useful, RegionAnswers& useful_in) {
  Ports ports{Mask(node.operands.size()), flags_of(node.results, useful)};
  if (!any_set(ports.results)) return ports;
  if (!runs_regions(node)) return {plain_inputs(node), ports.results};
  do {
    for (const auto& region : node.operation.regions) {
      const Mask& inside = useful_in(*region, ports.results);
      const std::size_t twice = region->parameters.size() - node.operands.size();
      for (std::size_t i = 0; i < region->parameters.size(); ++i) {
        if (inside[region->parameters[i].id]) ports.operands[i < twice ? i : i - twice] = true;
      }
    }
  } while (close_cycles(node, ports));
  return ports;
}

Mask varied_values(const Graph& graph, const Mask& parameters, RegionAnswers& varied_in) {
  Mask varied(graph.definitions.size());
  set_floats(graph, graph.parameters, parameters, varied);
  for (const Node& node : graph.nodes)
    set_floats(graph, node.results, varied_ports(node, varied, varied_in).results, varied);
  return varied;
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
    : varied_in_(varied_values),
      useful_in_(useful_values),
      varied_(varied_in_(graph, varying)),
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

Mask flags_of(const Values& values, const Mask& flags) {
  Mask found;
  for (const Value value : values) found.push_back(flags[value.id]);
  return found;
}

bool close_cycles(const Node& node, Ports& ports) {
  bool changed = false;
  for (std::size_t i = 0; i < recurring(node); ++i) {
    if (ports.operands[i] == ports.results[i]) continue;
    changed = true;
    ports.operands[i] = true;
    ports.results[i] = true;
  }
  return changed;
}

bool runs_regions(const Node& node) {
  return node.kind() == OpKind::control && node.op() != Op::custom_gradient;
}

Mask parameter_flags(const Operation& operation, Mask operands) {
  if (operation.op != Op::associative_scan) return operands;
  const Mask leaves(operands.begin(), operands.begin() + std::ssize(operation.regions.front()->results));
  operands.insert(operands.begin(), leaves.begin(), leaves.end());
  return operands;
}

}  // namespace weft::ir::autodiff

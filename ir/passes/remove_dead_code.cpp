#include <algorithm>
#include <ranges>

#include "ir/associative.h"
#include "ir/external.h"
#include "ir/passes/passes.h"
#include "ir/region_answers.h"

namespace weft::ir {
namespace {

using Mask = std::vector<bool>;

template <class T>
std::vector<T> select(const std::vector<T>& items, const Mask& keep) {
  std::vector<T> kept;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (keep[i]) kept.push_back(items[i]);
  }
  return kept;
}

Mask mask_of(const Values& values, const Mask& live) {
  Mask mask;
  for (const Value value : values) mask.push_back(live[value.id]);
  return mask;
}

bool any(const Mask& mask) { return std::ranges::find(mask, true) != mask.end(); }

// Which of a node's operands and results must stay.
struct Needs {
  Mask operands;
  Mask results;
};

// How many of a node's first operands come back as the results of its region.
int fed_back(const Node& node) {
  if (node.op() == Op::associative_scan) return static_cast<int>(node.results.size());
  return is_loop(node.op()) ? LoopLayout::of(node.operation).carries : 0;
}

// The operands that any region of `node` needs for these results.
Mask live_operands(const Node& node, const Mask& results, RegionAnswers& live_in) {
  Mask needed(node.operands.size());
  for (const auto& region : node.operation.regions) {
    const Mask& live = live_in(*region, results);
    const std::size_t twice = region->parameters.size() - needed.size();  // A combine's leaves.
    for (std::size_t i = 0; i < region->parameters.size(); ++i) {
      if (live[region->parameters[i].id]) needed[i < twice ? i : i - twice] = true;
    }
  }
  if (node.op() == Op::while_loop || node.op() == Op::cond) needed.front() = true;  // The predicate.
  return needed;
}

bool can_shrink(const Node& node) {
  return is_loop(node.op()) || node.op() == Op::cond || node.op() == Op::associative_scan;
}

Needs needs_of(const Node& node, const Mask& live, RegionAnswers& live_in) {
  Mask results = mask_of(node.results, live);
  if (!any(results) && is_ordered(node)) results.front() = true;
  if (!can_shrink(node) || !any(results)) {
    const bool needed = any(results);
    return {Mask(node.operands.size(), needed), Mask(results.size(), needed)};
  }
  // A carry that a live result reads must be computed for the next step, and may read further ones.
  const int carries = fed_back(node);
  while (true) {
    Mask operands = live_operands(node, results, live_in);
    const Mask before = results;
    for (int i = 0; i < carries; ++i) {
      const bool needed = operands[i] || results[i];
      operands[i] = needed;
      results[i] = needed;
    }
    if (results == before) return {std::move(operands), std::move(results)};
  }
}

Mask live_values(const Graph& graph, const Mask& wanted_results, RegionAnswers& live_in) {
  Mask live(graph.definitions.size());
  for (const Value result : select(graph.results, wanted_results)) live[result.id] = true;
  for (const Node& node : graph.nodes | std::views::reverse) {
    for (const Value operand : select(node.operands, needs_of(node, live, live_in).operands))
      live[operand.id] = true;
  }
  return live;
}

// `graph` with only the parameters and results that `needs` keeps.
Graph prune(const Graph& graph, const Needs& needs, RegionAnswers& live_in) {
  const Mask& live = live_in(graph, needs.results);
  Graph pruned;
  pruned.symbols = graph.symbols;
  Values renamed(graph.definitions.size());
  const auto rename = [&](Values values) {
    for (Value& value : values) value = renamed[value.id];
    return values;
  };

  for (const Value parameter : select(graph.parameters, needs.operands)) {
    renamed[parameter.id] = pruned.add_parameter(graph.type(parameter));
  }
  for (const Node& node : graph.nodes) {
    const Needs kept = needs_of(node, live, live_in);
    if (!any(kept.results)) continue;
    Operation operation = node.operation;
    if (is_loop(node.op())) {
      LoopLayout layout = LoopLayout::of(operation);
      if (!layout.output_axes.empty())
        layout.output_axes =
            select(layout.output_axes, {kept.results.begin() + layout.carries, kept.results.end()});
      const auto sequences = kept.operands.begin() + layout.carries;
      layout.carries = static_cast<int>(std::count(kept.operands.begin(), sequences, true));
      layout.sequences = static_cast<int>(std::count(sequences, sequences + layout.sequences, true));
      operation = layout.replace(operation, prune(*operation.regions.front(), kept, live_in));
    } else if (node.op() == Op::associative_scan) {
      AssociativeLayout layout = AssociativeLayout::of(operation);
      layout.axes = select(layout.axes, kept.results);
      Mask parameters = kept.results;
      parameters.insert(parameters.end(), kept.operands.begin(), kept.operands.end());
      operation = layout.operation(prune(*operation.regions.front(), {parameters, kept.results}, live_in));
      operation.origin = node.operation.origin;
    } else if (node.op() == Op::custom_gradient) {
      operation.regions = {std::make_shared<const Graph>(remove_dead_code(*operation.regions.front()))};
    } else if (node.op() != Op::call) {
      for (auto& region : operation.regions)
        region = std::make_shared<const Graph>(prune(*region, kept, live_in));
    }
    const Values results = select(node.results, kept.results);
    const Values added = pruned.add_node(std::move(operation), rename(select(node.operands, kept.operands)),
                                         graph.types(results));
    for (std::size_t i = 0; i < results.size(); ++i) renamed[results[i].id] = added[i];
  }
  pruned.results = rename(select(graph.results, needs.results));
  return pruned;
}

}  // namespace

Graph remove_dead_code(const Graph& graph) {
  RegionAnswers live_in(live_values);
  return prune(graph, {Mask(graph.parameters.size(), true), Mask(graph.results.size(), true)}, live_in);
}

}  // namespace weft::ir

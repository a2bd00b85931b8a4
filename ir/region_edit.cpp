#include "ir/region_edit.h"

#include <algorithm>

#include "ir/external.h"

namespace weft::ir {

bool may_fail(const Graph& graph, const Node& node) {
  const auto in_region = [](const auto& region) {
    return std::ranges::any_of(region->nodes, [&](const Node& inner) { return may_fail(*region, inner); });
  };
  const bool divides = node.op() == Op::floor_divide || node.op() == Op::remainder;
  const auto may_be_zero = [&](Value divisor) {
    const Node* source = graph.producer(divisor);
    const auto number = source != nullptr ? literal_of(source->operation) : std::nullopt;
    return is_integer(graph.type(divisor).dtype) && (!number || number->bits == 0);
  };
  return (divides && may_be_zero(node.operands.back())) || node.op() == Op::while_loop || is_ordered(node) ||
         op_of(node.operation) == Op::host_call || info(node.op()).trait == Trait::reads_at ||
         info(node.op()).trait == Trait::writes_at ||
         (!holds_rule(node.op()) && std::ranges::any_of(node.operation.regions, in_region));
}

bool depends_on_order(const Graph& graph, const Node& node) {
  const bool combines =
      node.op() == Op::reduce_sum || node.op() == Op::reduce_prod || node.kind() == OpKind::contraction;
  return combines && is_inexact(graph.type(node.result()).dtype);
}

void RegionEdit::offer(const Graph& region, Value inner, Value outer, Passing passing) {
  offers_.insert({{&region, inner}, {&region, inner, outer, passing}});
}

void RegionEdit::take(const Graph& region, Value inner) {
  for (Values waiting{inner}; !waiting.empty();) {
    const Value value = waiting.back();
    waiting.pop_back();
    if (!reached_.emplace(&region, value).second) continue;
    const Node* node = region.producer(value);
    if (value == inner || (node != nullptr && depends_on_order(region, *node)))
      taken_.push_back(offers_.at({&region, value}));
    if (node != nullptr) waiting.insert(waiting.end(), node->operands.begin(), node->operands.end());
  }
}

std::vector<RegionEdit::Supply> RegionEdit::taken(Passing passing) const {
  std::vector<Supply> supplies = taken_;
  std::erase_if(supplies, [&](const Supply& supply) { return supply.passing != passing; });
  return supplies;
}

Graph RegionEdit::edited(const Graph& region, int carries) const {
  Graph graph = region;
  const std::vector<Supply> sequences = taken(Passing::sequence);
  std::map<Value, Value> parameter_for;
  const auto add_parameter = [&](const Supply& supply) {
    const Value parameter = graph.add_parameter(supply.region->type(supply.inner));
    if (supply.region == &region) parameter_for[supply.inner] = parameter;
  };
  std::ranges::for_each(taken(Passing::capture), add_parameter);
  std::ranges::for_each(sequences, add_parameter);
  std::rotate(graph.parameters.begin() + carries, graph.parameters.end() - std::ssize(sequences),
              graph.parameters.end());

  const auto redirect = [&](Value& use) {
    if (const auto found = parameter_for.find(use); found != parameter_for.end()) use = found->second;
  };
  for (Node& node : graph.nodes) std::ranges::for_each(node.operands, redirect);
  for (int i = 0; i < std::ssize(graph.results); ++i) {
    const bool passes_through = i < carries && graph.results[i] == graph.parameters[i];
    if (!passes_through) redirect(graph.results[i]);
  }
  return graph;
}

Values RegionEdit::finish(Graph (*tidy)(const Graph&)) && {
  Operation operation = site_.operation;
  const std::vector<Supply> sequences = taken(Passing::sequence);
  LoopLayout layout = is_loop(operation.op) ? LoopLayout::of(operation) : LoopLayout();
  Values operands = site_.operands;
  for (const Supply& supply : taken(Passing::capture)) operands.push_back(supply.outer);
  for (const Supply& supply : sequences) operands.push_back(supply.outer);
  std::rotate(operands.begin() + layout.carries, operands.end() - std::ssize(sequences), operands.end());
  if (is_loop(operation.op)) {
    layout.sequences += static_cast<int>(sequences.size());
    Graph body = edited(*operation.regions.front(), layout.carries);
    operation = layout.replace(operation, tidy != nullptr ? tidy(body) : std::move(body));
  } else {
    for (auto& branch : operation.regions) branch = std::make_shared<const Graph>(edited(*branch, 0));
  }
  site_.builder.set_origin(operation.origin);
  return site_.builder.add(std::move(operation), std::move(operands));
}

}  // namespace weft::ir

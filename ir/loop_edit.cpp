#include "ir/loop_edit.h"

#include <algorithm>
#include <utility>

namespace weft::ir {

bool may_fail(const Graph& graph, const Node& node) {
  const auto in_region = [](const auto& region) {
    return std::ranges::any_of(region->nodes, [&](const Node& inner) { return may_fail(*region, inner); });
  };
  const bool divides = node.op() == Op::floor_divide || node.op() == Op::remainder;
  return (divides && is_integer(graph.type(node.result()).dtype)) || node.op() == Op::while_loop ||
         (node.kind() == OpKind::move && node.op() != Op::concatenate) ||
         std::ranges::any_of(node.operation.regions, in_region);
}

Values LoopEdit::finish() && {
  Graph edited = body();
  LoopLayout layout = LoopLayout::of(site_.operation);
  Values operands = site_.operands;
  std::map<Value, Value> parameter_for;
  const auto add_operands = [&](const std::map<Value, Value>& supplied, std::ptrdiff_t position) {
    for (const auto& [inner, outer] : supplied) {
      const Value parameter = parameter_for[inner] = edited.add_parameter(edited.type(inner));
      edited.parameters.pop_back();
      edited.parameters.insert(edited.parameters.begin() + position, parameter);
      operands.insert(operands.begin() + position++, outer);
    }
  };
  add_operands(captures_, std::ssize(operands));
  add_operands(sequences_, layout.carries);
  layout.sequences += static_cast<int>(sequences_.size());

  const auto redirect = [&](Value& use) {
    if (const auto found = parameter_for.find(use); found != parameter_for.end()) use = found->second;
  };
  for (Node& node : edited.nodes) std::ranges::for_each(node.operands, redirect);
  for (std::size_t i = 0; i < edited.results.size(); ++i) {
    const bool passes_through = std::cmp_less(i, layout.carries) && edited.results[i] == edited.parameters[i];
    if (!passes_through) redirect(edited.results[i]);
  }
  site_.builder.set_origin(site_.operation.origin);
  return site_.builder.add(layout.replace(site_.operation, std::move(edited)), std::move(operands));
}

}  // namespace weft::ir

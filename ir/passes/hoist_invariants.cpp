#include <algorithm>

#include "ir/loop_edit.h"
#include "ir/passes/passes.h"

namespace weft::ir {
namespace {

// In elements. Work on tensors this small unrolls, and is not worth a launch of its own.
constexpr std::int64_t largest_left_inside = 64;

bool is_worth_hoisting(const Graph& graph, const Node& node) {
  if (node.kind() == OpKind::source || node.kind() == OpKind::view) return false;
  const auto is_large = [&](Value value) {
    return !provably_at_most(graph.type(value).elements(), largest_left_inside);
  };
  return node.kind() == OpKind::control || node.op() == Op::pack || is_large(node.result()) ||
         std::ranges::any_of(node.operands, is_large);
}

Values hoist(const Site& site) {
  if (!is_loop(site.operation.op)) return site.keep();
  LoopEdit edit(site);
  const Graph& body = edit.body();
  const LoopLayout layout = LoopLayout::of(site.operation);

  Values outside(body.definitions.size());  // For each invariant, the same value before the loop.
  for (int i = 0; i < std::ssize(body.parameters); ++i) {
    const Value parameter = body.parameters[i];
    const bool passes_through = i < layout.carries && body.results[i] == parameter;
    if (passes_through || i >= layout.carries + layout.sequences) outside[parameter.id] = site.operands[i];
    if (passes_through) edit.capture(parameter, site.operands[i]);
  }
  for (const Node& node : body.nodes) {
    Values operands = node.operands;
    for (Value& operand : operands) operand = outside[operand.id];
    if (std::ranges::count(operands, Value{}) > 0 || may_fail(body, node)) continue;
    site.builder.set_origin(node.operation.origin);
    const Values hoisted = site.builder.add(node.operation, std::move(operands));
    for (std::size_t i = 0; i < hoisted.size(); ++i) {
      outside[node.results[i].id] = hoisted[i];
      if (is_worth_hoisting(body, node)) edit.capture(node.results[i], hoisted[i]);
    }
  }

  Values results = std::move(edit).finish();
  for (int carry = 0; carry < layout.carries; ++carry) {
    if (body.results[carry] == body.parameters[carry]) results[carry] = site.operands[carry];
  }
  return results;
}

}  // namespace

Graph hoist_invariants(const Graph& graph, Guards& guards) { return rewrite(graph, guards, Rule(hoist)); }

}  // namespace weft::ir

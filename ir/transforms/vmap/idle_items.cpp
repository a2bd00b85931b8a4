// An idle item computes on whatever it holds, and its results are thrown away. It must raise no error.
#include "ir/index.h"
#include "ir/region_edit.h"
#include "ir/transforms/vmap/items.h"

namespace weft::ir::batching {
namespace {

// Whether position 0 is valid for each start or index of a move.
bool has_first_position(const Operation& move, const PerItems& operands, Guards& guards) {
  const IndexedAxes axes(move, operands.size());
  for (int i = 0; i < axes.count; ++i) {
    const int axis = axes.first + i;
    const Size needed = move.op == Op::dynamic_slice  ? move.lengths()[i]
                        : move.op == Op::update_slice ? operands.back().shape()[axis]
                                                      : min(operands[1 + i].shape()[axis], 1);
    if (!guards.at_most(needed, operands[0].shape()[axis])) return false;
  }
  return true;
}

}  // namespace

Exprs unless_all_idle(const Items& items, const PerItems& operands, const RegionBody& body,
                      const RegionBody& otherwise) {
  Exprs outer{any_item(items.busy), items.busy};
  for (const PerItem& operand : operands) outer.push_back(operand.expr);
  const auto add = [&](const RegionBody& nodes, const Exprs& parameters) {
    return nodes({parameters[1].builder(), items.count, parameters[1]},
                 per_item(part(parameters, 2), mapped_flags(operands)));
  };
  std::vector<Type> types;
  const auto yes = [&](const Exprs& parameters) {
    Exprs results = add(body, parameters);
    for (const Expr& result : results) types.push_back(result.type());
    return results;
  };
  return add_cond(outer, yes, [&](const Exprs& parameters) {
    if (otherwise) return add(otherwise, parameters);
    Exprs all;
    for (const Type& type : types) all.push_back(zeros(parameters[0].builder(), type));
    return all;
  });
}

Expr add_guarded(const Items& items, const Graph& graph, const Node& node, PerItems operands) {
  const Operation& operation = node.operation;
  const int rank = graph.type(node.result()).rank();
  if (items.busy && may_fail(graph, node)) {
    const bool moves = node.kind() != OpKind::elementwise;
    if (moves && !has_first_position(operation, operands, items.builder.guards())) {
      // Any busy item fails, so idle ones need no care beside it.
      return unless_all_idle(items, operands,
                             [&](const Items& inside, const PerItems& arguments) {
                               return Exprs{add_plain(inside, operation, arguments, rank)};
                             })
          .front();
    }
    // The indices, the starts or the divisor.
    for (PerItem& operand : std::span(operands).subspan(1, moves ? IndexedAxes(node).count : 1))
      operand = {choose(items.busy, items.mapped(operand), moves ? 0 : 1), true};
  }
  return add_plain(items, operation, operands, rank);
}

Exprs add_shared(const Items& items, const Graph& graph, const Node& node, const PerItems& operands) {
  const auto add = [&](const Items& inside, const PerItems& arguments) {
    return add_node(inside.builder, node.operation, inside.arranged(arguments, Mask(arguments.size())));
  };
  return items.all_may_idle && may_fail(graph, node) ? unless_all_idle(items, operands, add)
                                                     : add(items, operands);
}

}  // namespace weft::ir::batching

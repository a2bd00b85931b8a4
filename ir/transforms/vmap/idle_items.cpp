// An idle item computes on whatever it holds, and its results are thrown away. It could still do harm in two
// ways: by raising an error, and by adding a NaN to the gradient of a value that it shares with busy items.
#include <algorithm>

#include "ir/region_edit.h"
#include "ir/transforms/vmap/items.h"

namespace weft::ir::batching {
namespace {

// Whether position 0 is a valid start or index for a move.
bool has_first_position(const Operation& move, const PerItems& operands, Guards& guards) {
  const Size needed = move.op == Op::dynamic_slice  ? move.sizes.front()
                      : move.op == Op::update_slice ? operands[2].shape()[move.axis()]
                                                    : min(operands[1].shape()[move.axis()], 1);
  return guards.at_most(needed, operands[0].shape()[move.axis()]);
}

// Whether a derivative may reach `x` through the items' uses of it. Most numbers in a formula have none.
bool gathers_gradient(const PerItem& x) {
  if (x.mapped || !is_float(x.expr.dtype())) return false;
  const Graph& graph = x.expr.builder().graph();
  const Node* node = graph.producer(x.expr.value());
  while (node != nullptr && node->operands.size() == 1) node = graph.producer(node->operands.front());
  return node == nullptr || node->kind() != OpKind::source;
}

// Ops that are linear in a shared operand, which is often large. Its gradient is a product of the result's
// cotangent with the other operand, so it is enough that idle items have 0 in both.
bool is_linear_in_shared(Op op) {
  return info(op).kind == OpKind::contraction || op == Op::gather || op == Op::dynamic_slice;
}

}  // namespace

Exprs unless_all_idle(const Items& items, const PerItems& operands, const RegionBody& body) {
  Exprs outer{any_item(items.busy), items.busy};
  for (const PerItem& operand : operands) outer.push_back(operand.expr);
  const std::vector<Type> types = items.builder.graph().types(values_of(outer));

  Builder yes = autodiff::region_builder(items.builder);
  const Exprs parameters = autodiff::add_parameters(yes, types);
  const Exprs results = body({yes, items.count, parameters[1]},
                             per_item(autodiff::part(parameters, 2), mapped_flags(operands)));

  Builder no = autodiff::region_builder(items.builder);
  autodiff::add_parameters(no, types);
  Values zeros;
  for (const Expr& result : results)
    zeros.push_back(no.apply(make_full(Literal::from_int(0, result.dtype()), result.shape()), {}));

  return add_node(items.builder,
                  {.op = Op::cond,
                   .regions = {std::make_shared<const Graph>(std::move(yes).finish(values_of(results))),
                               std::make_shared<const Graph>(std::move(no).finish(std::move(zeros)))}},
                  outer);
}

Expr add_guarded(const Items& items, const Graph& graph, const Node& node, PerItems operands) {
  const Operation& operation = node.operation;
  const int rank = graph.type(node.result()).rank();
  if (!items.busy) return add_plain(items, operation, operands, rank);

  if (may_fail(graph, node)) {
    const bool moves = node.kind() != OpKind::elementwise;
    if (moves && !has_first_position(operation, operands, items.builder.guards())) {
      // Any busy item fails, so idle ones need no care beside it.
      return unless_all_idle(items, operands,
                             [&](const Items& inside, const PerItems& arguments) {
                               return Exprs{add_plain(inside, operation, arguments, rank)};
                             })
          .front();
    }
    // The index, the start or the divisor.
    operands[1] = {choose(items.busy, items.mapped(operands[1]), moves ? 0 : 1), true};
  }

  if (is_linear_in_shared(node.op()) && std::ranges::any_of(operands, gathers_gradient)) {
    for (PerItem& factor : operands) {
      if (factor.mapped && is_float(factor.expr.dtype())) factor.expr = choose(items.busy, factor.expr, 0);
    }
    return items.gated({add_plain(items, operation, operands, rank), true});
  }
  for (PerItem& operand : operands) {
    if (gathers_gradient(operand)) operand = {items.mapped(operand), true};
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

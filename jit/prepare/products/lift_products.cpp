#include <algorithm>

#include "ir/index.h"
#include "ir/region_edit.h"
#include "ir/transforms/vmap/items.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::batching::Expr;
using ir::batching::PerItem;
using ir::batching::PerItems;

// A smaller matrix stays in registers, where a step pays nothing to read it again.
constexpr double least_lifted_elements = 17 * 17;
// The products of all steps are stored, so they must not dwarf the sequence that they are made from.
constexpr double most_lifted_growth = 16;

// The product for all steps at once, if that pays. The steps join the rows, so the matrix that they share
// goes on the right.
Expr lifted_product(const PerItems& operands, int rank) {
  if (operands[0].mapped == operands[1].mapped) return {};
  const bool swapped = operands[1].mapped;
  const auto oriented = [&](Expr matrix) { return swapped ? matrix_transpose(matrix) : matrix; };
  const Expr shared = oriented(operands[swapped ? 0 : 1].expr);
  const double depth = ir::nominal(shared.extent(-2));
  const double columns = ir::nominal(shared.extent(-1));
  if (depth * columns < least_lifted_elements || columns > most_lifted_growth * depth) return {};
  return oriented(matmul(oriented(operands[swapped ? 1 : 0].aligned(rank)), shared));
}

// Whether `node` may lie between a sequence and a product that is lifted. For all steps at once, other ops
// would store more than that saves.
bool may_lead_to_product(const ir::Node& node) {
  return node.kind() == ir::OpKind::elementwise || node.kind() == ir::OpKind::reduction ||
         (node.kind() == ir::OpKind::view && node.op() != Op::window) || node.op() == Op::gather;
}

ir::Values lift(const ir::Site& site) {
  if (site.operation.op != Op::scan) return site.keep();
  ir::RegionEdit edit(site);
  const ir::Graph& body = *site.operation.regions.front();
  if (std::ranges::count(body.nodes, Op::matmul, &ir::Node::op) == 0) return site.keep();
  const ir::LoopLayout layout = ir::LoopLayout::of(site.operation);

  // The values of the body as they are outside, with the steps as the items of a vmap.
  const ir::batching::Items steps{site.builder, site.operation.steps()};
  PerItems outside(body.definitions.size());
  for (int i = layout.carries; i < std::ssize(body.parameters); ++i)
    outside[body.parameters[i].id] = {{site.builder, site.operands[i]},
                                      i < layout.carries + layout.sequences};
  for (const ir::Node& node : body.nodes) {
    const PerItems operands = ir::items_of(node.operands, outside);
    if (node.kind() == ir::OpKind::control ||
        std::ranges::any_of(operands, std::logical_not(), &PerItem::expr))
      continue;
    site.builder.set_origin(node.operation.origin);
    const int rank = body.type(node.result()).rank();
    PerItem& result = outside[node.result().id];
    if (std::ranges::none_of(operands, &PerItem::mapped)) {
      if (!ir::may_fail(body, node)) result = {add_shared(steps, body, node, operands).front()};
    } else if (node.op() == Op::matmul) {
      result = {lifted_product(operands, rank), true};
    } else if (may_lead_to_product(node)) {
      result = {add_plain(steps, node.operation, operands, rank), true};
    }
    if (!result.expr) continue;
    using enum ir::RegionEdit::Passing;
    edit.offer(body, node.result(), result.expr.value(), result.mapped ? sequence : capture);
    if (result.mapped && node.op() == Op::matmul) edit.take(body, node.result());
  }
  return std::move(edit).finish();
}

}  // namespace

ir::Graph lift_products(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards, ir::Rule(lift));
}

}  // namespace weft::jit

#include "jit/fusion/work.h"

#include <algorithm>

#include "ir/external.h"
#include "ir/index.h"
#include "jit/fusion/storage.h"

namespace weft::jit {
namespace {

// More work than this in one step changes no choice, and the product over nested loops would overflow.
constexpr std::int64_t most_inner_work = 1 << 30;

ir::Size work_of(const ir::Graph& graph, const ir::Node& node, bool all_steps) {
  // Only the elements that are read are made, and a step reads just one of a sequence such as arange.
  if (node.kind() == ir::OpKind::source) return 0;
  if (node.kind() != ir::OpKind::control) {
    const bool walks_operand =
        node.kind() == ir::OpKind::reduction || node.kind() == ir::OpKind::ordering ||
        node.op() == ir::Op::scatter ||
        (node.op() == ir::Op::update_slice && donated_to(graph, node.operands.front()));
    const ir::Type& type = graph.type(walks_operand ? node.operands.back() : node.result());
    const bool multiplies = node.kind() == ir::OpKind::contraction;
    return ir::in_first_block(type.elements() *
                              (multiplies ? terms_of_sum(graph, node) : ir::info(node.op()).cost));
  }
  ir::Size work = 0;
  if (node.op() == ir::Op::external) {
    const ir::Graph definition = ir::definition_of(graph, node);
    for (const ir::Node& inner : definition.nodes) work = work + work_of(definition, inner, true);
  }
  for (const auto& region : node.operation.regions) {
    for (const ir::Node& inner : region->nodes) {
      const ir::Size own = work_of(*region, inner, all_steps || node.op() == ir::Op::map);
      const bool nests = all_steps && ir::is_loop(node.op()) && !inner.operation.regions.empty();
      work = work + (nests ? ir::min(most_inner_work, own) : own);
    }
  }
  if (node.op() == ir::Op::map) {
    for (const ir::Symbol& block : node.operation.regions.front()->symbols)
      work = work * block->bound.value_or(0);
  } else if (all_steps && ir::is_loop(node.op())) {
    work =
        work * (node.op() == ir::Op::scan ? ir::in_first_block(node.operation.steps()) : guessed_while_steps);
  }
  return work;
}

}  // namespace

ir::Size terms_of_sum(const ir::Graph& graph, const ir::Node& contraction) {
  const std::span<const ir::Size> filters = graph.type(contraction.operands[1]).shape;
  if (contraction.op() == ir::Op::conv) return ir::product(filters.last(3));
  if (contraction.op() == ir::Op::tiled_conv) return ir::product(filters.subspan(2, 3));
  return graph.type(contraction.operands[0]).shape.back();
}

ir::Size total_work(const ir::Graph& graph, const ir::Node& node) { return work_of(graph, node, true); }

ir::Size parallel_work(const ir::Graph& graph, const ir::Node& node) { return work_of(graph, node, false); }

}  // namespace weft::jit

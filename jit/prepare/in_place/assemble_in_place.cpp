#include <algorithm>

#include "ir/builder.h"
#include "ir/index.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

// Whether a loop makes `piece` for one concatenate alone, and can write it as a block along `axis`. A map is
// always generated code, which takes any strides. A scan expects them only along the axis that it stacks on.
bool is_made_for(const ir::Graph& graph, const std::vector<int>& uses, ir::Value piece, int axis) {
  const ir::Node* node = graph.producer(piece);
  if (node == nullptr || uses[piece.id] != 1) return false;
  if (node->op() == ir::Op::reshape) {
    const ir::Value made = node->operands.front();
    const ir::Node* map = graph.producer(made);
    return map != nullptr && map->op() == ir::Op::map && uses[made.id] == 1;
  }
  if (node->op() != ir::Op::scan) return node->op() == ir::Op::map;
  const ir::LoopLayout layout = ir::LoopLayout::of(node->operation);
  const auto result = static_cast<int>(std::ranges::find(node->results, piece) - node->results.begin());
  return result >= layout.carries && layout.stacked_along(result) == axis;
}

// Whether `join` is a result that begins in memory with an input. One that keeps growing has a symbolic
// length.
bool appends_to_input(const ir::Graph& program, const ir::Node& join) {
  const std::span<const ir::Size> shape = program.type(join.operands.front()).shape;
  const int axis = join.operation.axis();
  const auto is_join = [&](ir::Value result) {
    return ir::through_reshapes(program, result) == join.result();
  };
  return program.producer(join.operands.front()) == nullptr && !shape[axis].is_constant() &&
         ir::product(shape.first(axis)) == 1 && std::ranges::any_of(program.results, is_join);
}

ir::Values assemble(const ir::Site& site, bool is_program) {
  if (site.operation.op != ir::Op::concatenate) return site.keep();
  const auto is_in_place = [&](ir::Value piece) {
    return is_made_for(site.old_graph, site.old_uses, piece, site.operation.axis());
  };
  const bool has_loop = std::ranges::any_of(site.old_node.operands, is_in_place);
  if (!has_loop && !(is_program && appends_to_input(site.old_graph, site.old_node))) return site.keep();
  ir::Values pieces = site.operands;
  if (!has_loop) pieces.front() = site.builder.apply({.op = ir::Op::inherit, .ints = {0}}, {pieces.front()});
  for (std::size_t i = has_loop ? 0 : 1; i < pieces.size(); ++i) {
    if (!is_in_place(site.old_node.operands[i])) pieces[i] = site.builder.apply(ir::Op::copy, {pieces[i]});
  }
  return site.builder.add({.op = ir::Op::assemble, .ints = site.operation.ints}, std::move(pieces));
}

}  // namespace

ir::Graph assemble_in_place(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards, ir::Rule([&](const ir::Site& site) {
                       return assemble(site, &site.old_graph == &graph);
                     }));
}

}  // namespace weft::jit

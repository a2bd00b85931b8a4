#include "jit/prepare/prepare.h"

#include <algorithm>

#include "ir/passes/passes.h"
#include "ir/verify.h"
#include "jit/prepare/passes.h"

namespace weft::jit {

void prepare_graph(Program& program, const Target& target) {
  ir::Graph& graph = program.graph;
  ir::Guards& guards = program.guards;
  const auto clean = [&](const ir::Graph& untidy) {
    return ir::remove_dead_code(ir::simplify(untidy, guards));
  };

  graph = clean(ir::widen_halves(ir::expand_composites(graph, guards), guards));
  // Now, so that a value which a later pass computes twice rounds the same way both times.
  graph = ir::fuse_multiply_adds(graph, guards);
  const bool has_control = std::ranges::any_of(
      graph.nodes, [](const ir::Node& node) { return node.kind() == ir::OpKind::control; });
  if (has_control) {
    graph = clean(lower_associative_scans(graph, guards, target.limits()));
    graph = clean(ir::hoist_invariants(ir::remove_dead_code(sink_producers(graph, guards)), guards));
    graph = clean(lift_products(graph, guards));
  }
  graph = lower_contractions(graph, guards, target, !program.real_time);
  if (has_control) {
    graph = clean(ir::hoist_invariants(clean(graph), guards));  // Now for the packing of weights.
    graph = map_batches(stack_in_place(graph, guards), guards, target.limits());
    graph = count_steps(graph, guards, program.slot_count);
  }
  graph = clean(split_reductions(graph, guards));
  if (has_control) graph = assemble_in_place(graph, guards);
  graph = inherit_inputs(std::move(graph), guards);
  graph = isolate_results(donate_to_scatters(update_in_place(std::move(graph)), guards));
  ir::verify(graph);
}

}  // namespace weft::jit

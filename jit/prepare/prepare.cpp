#include "jit/prepare/prepare.h"

#include <algorithm>

#include "ir/passes/passes.h"
#include "ir/verify.h"
#include "jit/prepare/passes.h"

namespace weft::jit {

void prepare_graph(Program& program, const Target& target) {
  ir::Graph& graph = program.graph;
  ir::Guards& guards = program.guards;
  const Limits limits = target.limits();
  const auto run = [&](std::string_view name, const auto& pass, auto&&... arguments) {
    graph = pass(std::move(graph), arguments...);
    if (program.after_pass) program.after_pass(name, graph);
  };
  const auto clean = [&] {
    run("simplify", ir::simplify, guards);
    run("remove_dead_code", ir::remove_dead_code);
  };

  run("expand_composites", ir::expand_composites, guards);
  run("widen_halves", ir::widen_halves, guards);
  clean();
  // Now, so that a value which a later pass computes twice rounds the same way both times.
  run("fuse_multiply_adds", ir::fuse_multiply_adds, guards);
  run("push_slices", push_slices, guards);
  const bool has_control = std::ranges::any_of(
      graph.nodes, [](const ir::Node& node) { return node.kind() == ir::OpKind::control; });
  if (has_control) {
    run("lower_associative_scans", lower_associative_scans, guards, limits);
    clean();
    run("sink_producers", sink_producers, guards);
    run("remove_dead_code", ir::remove_dead_code);
    run("hoist_invariants", ir::hoist_invariants, guards);
    clean();
    run("lift_products", lift_products, guards);
    clean();
  }
  run("lower_contractions", lower_contractions, guards, target, !program.real_time);
  run("keep_channels_last", keep_channels_last, guards);
  if (has_control) {
    clean();
    run("hoist_invariants", ir::hoist_invariants, guards);  // Now for the packing of weights.
    clean();
    run("stack_in_place", stack_in_place, guards);
    run("map_batches", map_batches, guards, limits);
    run("count_steps", count_steps, guards, program.slot_count);
  }
  run("block_products", block_products, guards);
  if (limits.gpu) run("order_scatters", order_scatters, guards, *limits.gpu);
  run("split_reductions", split_reductions, guards, limits);
  clean();
  if (has_control) run("assemble_in_place", assemble_in_place, guards);
  run("inherit_inputs", inherit_inputs, guards);
  run("split_concatenations", split_concatenations, guards);
  run("update_in_place", update_in_place);
  run("donate_to_scatters", donate_to_scatters, guards);
  run("isolate_results", isolate_results);
  ir::verify(graph);
}

}  // namespace weft::jit

#include "jit/prepare/loops/sliced_step.h"
#include "jit/prepare/passes.h"
#include "jit/prepare/renaming.h"

namespace weft::jit {
namespace {

ir::Values sink_into(const ir::Site& scan, const ir::Graph& old_graph, const std::vector<int>& old_uses,
                     const Renaming& renamed) {
  ir::LoopLayout layout = ir::LoopLayout::of(scan.operation);
  const std::span<const ir::Value> old_operands = scan.old_node.operands;
  std::vector<Sequence> sequences;
  for (const ir::Value operand : old_operands.subspan(layout.carries, layout.sequences))
    sequences.push_back({operand, 0});
  const std::vector<Sequence> producers = producers_of(old_graph, old_uses, sequences);
  if (producers.empty()) return scan.keep();

  StepBuilder builder(old_graph, scan.builder.guards());
  for (const Sequence& producer : producers) builder.compute(producer);
  ir::Values arguments;
  for (const ir::Value carry : old_operands.first(layout.carries))
    arguments.push_back(builder.parameter(old_graph.type(carry)));
  for (const Sequence& sequence : sequences) arguments.push_back(builder.slice_of(sequence));
  for (const ir::Value capture : old_operands.subspan(arguments.size()))
    arguments.push_back(builder.capture(capture));
  ir::Values results = ir::replay(builder.body(), *scan.operation.regions.front(), arguments);
  SlicedStep step = std::move(builder).finish(std::move(results));

  ir::Values operands(scan.operands.begin(), scan.operands.begin() + layout.carries);
  for (const Sequence& input : step.inputs) operands.push_back(renamed(scan, input.value));
  for (const ir::Value capture : step.captures) operands.push_back(renamed(scan, capture));
  layout.sequences = static_cast<int>(step.inputs.size());
  return scan.builder.add(layout.replace(scan.operation, std::move(step.body)), std::move(operands));
}

}  // namespace

ir::Graph sink_producers(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards, ir::RuleFactory([](const ir::Graph& old_graph) {
                       return [&old_graph, uses = old_graph.use_counts(),
                               renamed = Renaming(old_graph)](const ir::Site& site) mutable {
                         return renamed.record(site, site.operation.op == ir::Op::scan
                                                         ? sink_into(site, old_graph, uses, renamed)
                                                         : site.keep());
                       };
                     }));
}

}  // namespace weft::jit

#include "jit/prepare/loops/sliced_step.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

ir::Values sink_into(const ir::Site& scan) {
  if (scan.operation.op != ir::Op::scan) return scan.keep();
  ir::LoopLayout layout = ir::LoopLayout::of(scan.operation);
  const std::span<const ir::Value> old_operands = scan.old_node.operands;
  std::vector<Sequence> sequences;
  for (const ir::Value operand : old_operands.subspan(layout.carries, layout.sequences))
    sequences.push_back({operand, 0});
  const std::vector<Sequence> producers = producers_of(scan.old_graph, scan.old_uses, sequences);
  if (producers.empty()) return scan.keep();

  StepBuilder builder(scan.old_graph, scan.builder.guards());
  for (const Sequence& producer : producers) builder.compute(producer);
  ir::Values arguments;
  for (const ir::Value carry : old_operands.first(layout.carries))
    arguments.push_back(builder.parameter(scan.old_graph.type(carry)));
  for (const Sequence& sequence : sequences) arguments.push_back(builder.slice_of(sequence));
  for (const ir::Value capture : old_operands.subspan(arguments.size()))
    arguments.push_back(builder.capture(capture));
  ir::Values results = ir::replay(builder.body(), *scan.operation.regions.front(), arguments);
  SlicedStep step = std::move(builder).finish(std::move(results));

  ir::Values operands(scan.operands.begin(), scan.operands.begin() + layout.carries);
  for (const Sequence& input : step.inputs) operands.push_back(scan.renamed[input.value.id]);
  for (const ir::Value capture : step.captures) operands.push_back(scan.renamed[capture.id]);
  layout.sequences = static_cast<int>(step.inputs.size());
  return scan.builder.add(layout.replace(scan.operation, std::move(step.body)), std::move(operands));
}

}  // namespace

ir::Graph sink_producers(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards, ir::Rule(sink_into));
}

}  // namespace weft::jit

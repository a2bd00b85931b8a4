#include "jit/prepare/cuts.h"

#include <algorithm>

#include "ir/views.h"

namespace weft::jit {

using ir::Op;

Part block_of(const ir::Size& extent, const ir::Size& length, const ir::Size& number) {
  const ir::Size start = number * length;
  return {start, ir::exact_div(extent, length) ? length : ir::min(length, extent - start)};
}

CutPaths::CutPaths(const ir::Graph& graph, const ir::Node& node)
    : links_(ir::axis_links(graph, node)), makes_axes_(ir::makes_axes(node.op())) {}

Cuts CutPaths::passable(const Cuts& cuts) const {
  Cuts kept = cuts;
  std::erase_if(kept, [&](const Cut& cut) {
    return !makes_axes_ && std::ranges::count(links_, cut.axis, &ir::AxisLink::result_axis) == 0;
  });
  return kept;
}

Cuts CutPaths::of_operand(int operand, const Cuts& cuts) const {
  Cuts passed;
  for (const ir::AxisLink& link : links_) {
    const auto cut = std::ranges::find(cuts, link.result_axis, &Cut::axis);
    if (link.operand == operand && cut != cuts.end()) passed.push_back({link.operand_axis, cut->part});
  }
  return passed;
}

ir::Value slice_by(ir::Builder& builder, ir::Value value, const Cuts& cuts, std::span<const Part> parts) {
  for (const Cut& cut : cuts) {
    const auto& [start, length, step] = parts[cut.part];
    value = builder.apply(ir::make_slice(cut.axis, start, length, step), {value});
  }
  return value;
}

// Most ops take their shapes from their operands, and need no change.
ir::Value apply_to_parts(ir::Builder& builder, ir::Operation operation, ir::Values operands, const Cuts& cuts,
                         std::span<const Part> parts) {
  const Op op = operation.op;
  if (ir::takes(op, ir::Attr::shape) && op != Op::iota) {
    for (const Cut& cut : cuts)
      operation.sizes[ir::position_of(op, ir::Attr::shape) + cut.axis] = parts[cut.part].length;
  }
  const ir::Value result = builder.apply(std::move(operation), std::move(operands));
  return op == Op::iota ? slice_by(builder, result, cuts, parts) : result;
}

}  // namespace weft::jit

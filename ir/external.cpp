#include "ir/external.h"

#include <algorithm>

#include "ir/builder.h"

namespace weft::ir {

Operation replaced_by(Operation operation) {
  operation.op = op_of(operation);
  operation.external = nullptr;
  return operation;
}

Graph definition_of(const Operation& external, OperandTypes operands, Guards& guards) {
  Builder builder(guards);
  builder.set_origin(external.origin);
  Values parameters;
  for (const Type* operand : operands) parameters.push_back(builder.parameter(*operand));
  const auto& define = external.external->define;
  Values results = define ? define(builder, replaced_by(external), parameters)
                          : builder.add(replaced_by(external), parameters);
  return std::move(builder).finish(std::move(results));
}

Graph definition_of(const Graph& graph, const Node& external) {
  std::vector<const Type*> operands;
  for (const Value operand : external.operands) operands.push_back(&graph.type(operand));
  Guards guards;
  return definition_of(external.operation, operands, guards);
}

bool fits_in_kernel(const Node& node) {
  if (node.operation.external) return node.operation.external->runs_in_kernels;
  if (node.op() == Op::journal || node.op() == Op::host_call) return false;
  return std::ranges::all_of(node.operation.regions, [](const auto& region) {
    return std::ranges::all_of(region->nodes, fits_in_kernel);
  });
}

}  // namespace weft::ir

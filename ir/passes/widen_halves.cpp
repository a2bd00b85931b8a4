#include "ir/builder.h"
#include "ir/passes/passes.h"

namespace weft::ir {
namespace {

bool does_arithmetic(Op op) {
  const OpKind kind = info(op).kind;
  if (kind == OpKind::elementwise) return op != Op::copy && !names_dtype(op) && op != Op::where;
  return kind == OpKind::reduction;
}

Values widen(const Site& site) {
  if (!does_arithmetic(site.operation.op)) return site.keep();
  Builder& builder = site.builder;
  const DType dtype = builder.type(site.operands.front()).dtype;
  if (!is_half(dtype)) return site.keep();
  Values operands = site.operands;
  for (Value& operand : operands) operand = builder.cast(operand, f32);
  const Value result = builder.apply(site.operation, std::move(operands));
  return {is_comparison(site.operation.op) ? result : builder.cast(result, dtype)};
}

}  // namespace

Graph widen_halves(const Graph& graph, Guards& guards) { return rewrite(graph, guards, Rule(widen)); }

}  // namespace weft::ir

#pragma once

#include "ir/infer.h"

namespace weft::ir {

class Builder;

/// What an Op::external calls. The node keeps the attributes of the op that it replaces.
struct External {
  /// It has an effect, so it runs once wherever the program has it, even unused, and in the program's order.
  /// Otherwise it is pure, and calls with one name, and the same attributes and operands, are merged.
  bool is_ordered = false;
  bool allocates = true;  ///< Or locks, even under a Confinement. A bound function cannot call it then.
  bool runs_in_kernels = false;  ///< Generated code may call it, on dense tensors.
  bool reads_views = false;      ///< Its operands need only have contiguous rows or columns.
  /// Adds ordinary ops that give its results from operands of any size. If empty, that is the replaced op.
  std::function<Values(Builder&, const Operation& replaced, const Values& operands)> define{};

  Op replaces = Op::copy;
  std::string name{};
  std::shared_ptr<const void> payload{};  ///< The code to call, which only a target understands.
};

/// The op of `operation` or, of an Op::external, the one that it replaces.
inline Op op_of(const Operation& operation) {
  return operation.external ? operation.external->replaces : operation.op;
}
/// That op with its attributes.
Operation replaced_by(Operation operation);

/// An Op::external in ordinary ops. They are its type rule, tell the planner its work and which axes are
/// independent, and are what the interpreter checks it against.
Graph definition_of(const Operation& external, OperandTypes operands, Guards& guards);
/// The same for a node of `graph`.
Graph definition_of(const Graph& graph, const Node& external);

/// Whether `node`, or any in its regions, is an ordered call.
inline bool is_ordered(const Node& node) { return has_effect(node.operation); }
/// Whether generated code may make every call of `node` and its regions.
bool fits_in_kernel(const Node& node);

}  // namespace weft::ir

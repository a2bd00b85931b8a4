#pragma once

#include <algorithm>

#include "ir/graph.h"

// A weak value is made from numbers alone, with no type named. A weak float is f32 or f64, and has a *twin*:
// the same computation in the other of the two. Converting it to that type means taking the twin, so that
// linspace keeps its digits beside f64. Integers and bools have no twins, and so are decided once.
//
// All this is settled while recording. A graph that reaches a backend holds plain casts alone.
namespace weft::ir {

/// A flag for each of some values.
using Mask = std::vector<bool>;

/// The type of a weak float's twin.
constexpr DType twin_type(DType dtype) { return dtype == f32 ? f64 : f32; }

/// Whether an op without regions gives a weak `result`. `operands` has a pair{dtype, is weak} for each.
bool gives_weak(const Operation& operation, DType result, const auto& operands) {
  if (operation.op == Op::cast || info(operation.op).kind == OpKind::source) return operation.is_weak;
  return std::ranges::all_of(operands, [&](const std::pair<DType, bool>& operand) {
    return operand.second || (is_float(result) && !is_float(operand.first));
  });
}

/// Whether `operation` on a weak `operand` asks for its twin. A weak cast to f32 only rounds: it ends a part
/// of a formula that needs f64 in any case.
inline bool takes_twin(const Operation& operation, DType operand) {
  return operation.op == Op::cast && is_float(operand) && operation.dtype == twin_type(operand) &&
         (operand == f32 || !operation.is_weak);
}

/// The op that gives the twin of a weak float. It reads the twins of the weak operands that have the result's
/// type, and the others as they are.
Operation twin_operation(Operation operation);

/// Which results of `graph` are weak, given those of its parameters that are.
Mask weak_results(const Graph& graph, const Mask& weak_parameters);

/// What an op with regions does with weak values.
struct WeakUse {
  Mask results;              ///< Which are weak; empty if none is.
  bool takes_twins = false;  ///< Whether a region asks for one.
};
/// That of `operation`, whose weak operands are flagged. A call and a custom_gradient give nothing weak.
WeakUse weak_use(const Operation& operation, const Mask& weak_operands);

/// A graph that may read the twins of another's parameters.
struct WithTwins {
  /// What one of its parameters stands for.
  struct Input {
    int parameter;
    bool is_twin;
  };
  Graph graph;
  std::vector<Input> inputs;
};

/// `graph` computing each twin that it or one of its ops asks for, if there is any. Its own parameters stay
/// in order, with the twins that it needs among them.
std::optional<WithTwins> resolve_twins(const Graph& graph, const Mask& weak_parameters);
/// The graph that gives the twin of each float among the `wanted` results, which are weak. It takes only what
/// it needs.
WithTwins twin_graph(const Graph& graph, const Mask& weak_parameters, const Mask& wanted);

}  // namespace weft::ir

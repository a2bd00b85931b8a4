#pragma once

#include <algorithm>

#include "ir/graph.h"

// A weak value is made from numbers alone, with no type named. A weak float is f32 or f64, and has a *twin*:
// the same computation in the other of the two. Converting it to that type means taking the twin, so that
// linspace keeps its digits beside f64. So it is with c64 and c128. Integers and bools have no twins, and so
// are decided once.
//
// All this is settled while recording. A graph that reaches a backend holds plain casts alone.
namespace weft::ir {

/// What a value is.
enum class Weak : std::uint8_t {
  no,
  yes,
  /// An f64 inside a formula on a weak f32, such as a mean. Its twin is the same formula on that one's twin,
  /// and so is an f64 too.
  widened
};
/// That of each of some values.
using Weaknesses = std::vector<Weak>;

/// A value's type and weakness.
struct Typed {
  DType dtype;
  Weak weak;

  /// Whether it has a twin.
  [[nodiscard]] bool has_twin() const { return weak != Weak::no && is_inexact(dtype); }
  /// The type of that.
  [[nodiscard]] DType twin_type() const {
    return is_complex(dtype) ? complex_type(twin_precision()) : twin_precision();
  }
  /// The type of its real part.
  [[nodiscard]] DType twin_precision() const {
    return real_type(dtype) == f32 || weak == Weak::widened ? f64 : f32;
  }
  friend bool operator==(Typed, Typed) = default;
};

/// The weakness of the `result` of an op without regions, whose `operands` are Typed.
Weak weakness_of(const Operation& operation, DType result, const auto& operands) {
  const bool says_so = names_dtype(operation.op);
  if (says_so && !operation.is_weak) return Weak::no;
  Weak weak = Weak::yes;
  for (const Typed operand : operands) {
    if (!says_so && operand.weak == Weak::no && (is_inexact(operand.dtype) || !is_inexact(result)))
      return Weak::no;
    if (real_type(result) == f64 && operand.has_twin() && operand.twin_precision() == f64)
      weak = Weak::widened;
  }
  return weak;
}

/// Whether `operation` asks for the twin of its `operand`. A weak cast is part of a formula, and only
/// converts.
inline bool takes_twin(const Operation& operation, Typed operand) {
  return operation.op == Op::cast && !operation.is_weak && operand.weak == Weak::yes && operand.has_twin() &&
         operation.dtype == operand.twin_type();
}

/// The op that gives the twin of the `result` of `operation`.
Operation twin_operation(Operation operation, Typed result);
/// Whether that op reads the twin of `operand`, and not the operand itself.
inline bool twin_reads_twin(Typed result, Typed operand) {
  return operand.has_twin() && operand.twin_precision() == result.twin_precision();
}

/// Which results of `graph` are weak, given those of its parameters that are.
Weaknesses weak_results(const Graph& graph, const Weaknesses& weak_parameters);

/// What an op with regions does with weak values.
struct WeakUse {
  Weaknesses results;        ///< Which are weak; empty if none is.
  bool takes_twins = false;  ///< Whether a region asks for one.
};
/// That of `operation`, whose weak operands are flagged. A call and a custom_gradient give nothing weak.
WeakUse weak_use(const Operation& operation, const Weaknesses& weak_operands);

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
std::optional<WithTwins> resolve_twins(const Graph& graph, const Weaknesses& weak_parameters);
/// The graph that gives the twin of each float among the `wanted` results, which are weak. It takes only what
/// it needs.
WithTwins twin_graph(const Graph& graph, const Weaknesses& weak_parameters, const Weaknesses& wanted);

}  // namespace weft::ir

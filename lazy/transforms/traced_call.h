#pragma once

#include <weft/detail/transform.h>

#include "lazy/tracing/trace.h"

// A transform has three phases: it traces the user's function into a graph, runs a pass of ir/transforms on
// that under guards(), and records the new graph with record_graph. Nothing else knows of transforms, so they
// work under jit, in loop bodies and inside each other.
namespace weft::lazy {

/// One call of a user's function, as a graph.
struct TracedCall {
  /// Its parameters are the arguments and then the captures, and its results are the tensors of `result`.
  Trace::Closure closure;
  detail::FlatTree result;  ///< What the function returned. Its tensors have types, but no use.

  /// The graph with no Op::call and no dead code. A call that follows a tape never needs it.
  [[nodiscard]] ir::Graph graph() const;
};

/// A tensor among a function's leaves that becomes a parameter.
struct TracedArgument {
  std::size_t position;  ///< Among the leaves.
  ir::Shape shape;       ///< As the function is to see it.
};

/// Each tensor of `leaves` with its own shape.
std::vector<TracedArgument> all_tensors(const detail::Leaves& leaves);

/// Calls `function` on `leaves` with a placeholder for each of `arguments`. The body takes its name and line
/// from the current CallSite.
TracedCall trace_call(const detail::TreeFunction& function, detail::Leaves leaves,
                      std::span<const TracedArgument> arguments);

}  // namespace weft::lazy

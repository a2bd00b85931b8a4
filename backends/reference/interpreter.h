#pragma once

#include "backends/reference/array.h"
#include "ir/graph.h"

namespace weft::reference {

/// Stands between the interpreter and each thing that it does. This one changes nothing.
class Observer {
 public:
  /// Gives the results of a node from its operands.
  using Compute = FunctionRef<Arrays(const Arrays&)>;

  virtual ~Observer() = default;
  /// Runs a node, with or without regions.
  virtual Arrays run_node(const ir::Operation& /*operation*/, const Arrays& operands, Compute compute) {
    return compute(operands);
  }
  /// Runs the body of the innermost loop once. In a scan, `step` is the position in its sequences.
  virtual Arrays run_step(std::int64_t /*step*/, FunctionRef<Arrays()> body) { return body(); }

  bool allows_effects = false;  ///< A check runs a graph for the second time, and so leaves them out.
  std::int64_t effects = 0;     ///< How many ordered calls it has made.
};

/// The parameters of `graph`, whose sizes are constants, as they lie in host memory.
Arrays arguments_of(const ir::Graph& graph, std::span<const jit::Buffer> inputs);

/// Runs a graph whose free sizes are all constants, node by node. No array is written after the op that
/// makes it, so the results may share memory with each other and with the arguments.
Arrays interpret(const ir::Graph& graph, Arrays arguments, Observer& observer);

/// The same for a region, with `values` for the symbols that it binds, if it binds any.
Arrays interpret_at(const ir::Graph& region, std::span<const std::int64_t> values, Arrays arguments,
                    Observer& observer);

}  // namespace weft::reference

#pragma once

#include <weft/detail/small_vector.h>

#include "ir/graph.h"

namespace weft::jit {

/// What the cache needs to know of a graph, gathered without building it. Describe the graph in order:
/// all parameters, then the nodes, then the results, with values numbered as ir::Graph numbers them.
class GraphKey {
 public:
  /// Adds a parameter: its dtype and rank to the structure, and its extents to the slots.
  void add_parameter(const ir::Type& type);
  /// Adds a node, with its regions: its `sizes` to the slots, and the rest to the structure.
  void add_node(const ir::Operation& operation, std::span<const ir::Value> operands);
  /// Adds a result.
  void add_result(ir::Value value);

  /// Ops, wiring, types and axes. Graphs with equal structures differ in their slots alone.
  [[nodiscard]] std::span<const std::int64_t> structure() const { return structure_; }
  /// The current values of all sizes and numbers.
  [[nodiscard]] std::span<const std::int64_t> slots() const { return slots_; }

 private:
  void add_region(const ir::Graph& region);

  detail::SmallVector<std::int64_t, 128> structure_;
  detail::SmallVector<std::int64_t, 32> slots_;
};

}  // namespace weft::jit

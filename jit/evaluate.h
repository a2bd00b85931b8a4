#pragma once

#include <functional>

#include "jit/backend.h"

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
  [[nodiscard]] const std::vector<std::int64_t>& structure() const { return structure_; }
  /// The current values of all sizes and numbers.
  [[nodiscard]] const std::vector<std::int64_t>& slots() const { return slots_; }

 private:
  void add_region(const ir::Graph& region);

  std::vector<std::int64_t> structure_;
  std::vector<std::int64_t> slots_;
};

/// Runs a graph and returns a buffer for each of its results, compiling only if no cached plan fits.
/// `recorded` builds the graph that `key` describes, with the sizes as the user recorded them: a size
/// that is symbolic there is compiled as a symbol. It is called only on a miss or a failure.
std::vector<Buffer> evaluate(Backend& backend, const GraphKey& key,
                             const std::function<ir::Graph()>& recorded, std::span<const Buffer> inputs);

/// What a first evaluate() of `recorded` would compile, as text; without a listing, the graph as traced.
/// It runs nothing, and touches neither the cache nor the counters.
std::string dump(Backend& backend, const ir::Graph& recorded, std::optional<Listing> listing);

}  // namespace weft::jit

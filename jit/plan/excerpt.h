#pragma once

#include "ir/graph.h"
#include "jit/lower/place.h"

// What one step of a plan is meant to compute, for checking it and for counting its work.
namespace weft::jit {

/// The stored values of the prepared graph that a step reads and writes.
struct Footprint {
  /// One of them, with its place in the plan's buffers.
  using Stored = std::pair<ir::Value, Place>;
  const ir::Graph* graph = nullptr;  ///< Plan::graph, or one of its regions.
  std::vector<Stored> reads{};       ///< Less those that it writes over.
  std::vector<Stored> writes{};
};

/// A step as a graph of its own, whose free sizes are constants.
struct Excerpt {
  ir::Graph graph;
  /// Where each parameter lies before the step. One that the step never reads has no memory.
  std::vector<Place> parameters{};
  std::vector<Place> results{};  ///< Where each result lies after it.
};

/// The ops between a step's reads and its writes, at the sizes in `slots`.
Excerpt excerpt_of(const Footprint& footprint, std::span<const std::int64_t> slots);

/// The work that an excerpt stands for, whatever its schedule reads twice or computes again.
struct Effort {
  double bytes = 0;
  /// One for each float op on an element, and two for a multiply-add. NaN where data decides how many.
  double flops = 0;
};

/// The effort of the graph of an Excerpt.
Effort effort_of(const ir::Graph& graph);

}  // namespace weft::jit

#pragma once

#include <span>

#include "lazy/pending/snapshot.h"

namespace weft::lazy {

/// Values that one device computes in one graph.
struct Batch {
  /// One with no roots yet.
  explicit Batch(jit::Backend* device) : backend(device) {}

  jit::Backend* backend;
  Nodes roots;  ///< None occurs twice.
};
/// One for each device.
using Batches = detail::SmallVector<Batch, 2>;

/// Sorts `nodes` by device. Those that any device may compute go to `fallback`.
Batches batch_by_device(std::span<const NodePtr> nodes, jit::Backend& fallback);
/// Whether a graph on `backend` takes `node` as an input, rather than computing it.
bool is_input_on(const jit::Backend& backend, const Node& node);

/// Brings `nodes`, none of which needs a body, into memory. If it throws, whatever was pending still is, or
/// has its right value.
void evaluate(std::span<const NodePtr> nodes, Snapshot::Keep keep = Snapshot::Keep::useful);

/// The element of a constant of rank 0, which takes no evaluation to know.
std::optional<ir::Literal> known_element(const Node& node);
/// The elements of `node` in host memory. Evaluates it unless it has a known_element().
jit::Buffer read_to_host(const NodePtr& node);

}  // namespace weft::lazy

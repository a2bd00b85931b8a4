#pragma once

#include <span>

#include "lazy/pending/node.h"

namespace weft::lazy {

/// Values that one device computes in one graph.
struct Batch {
  jit::Backend* backend;
  std::vector<NodePtr> roots;  ///< None occurs twice.
};

/// Sorts `nodes` by device. Those that any device may compute go to `fallback`.
std::vector<Batch> batch_by_device(std::span<const NodePtr> nodes, jit::Backend& fallback);
/// Whether a graph on `backend` takes `node` as an input, rather than computing it.
bool is_input_on(const jit::Backend& backend, const Node& node);

/// Brings `nodes`, none of which needs a body, into memory. If it throws, whatever was pending still is, or
/// has its right value.
void evaluate(std::span<const NodePtr> nodes);

/// The element of a constant of rank 0, which takes no evaluation to know.
std::optional<ir::Literal> known_element(const Node& node);
/// The elements of `node` in host memory. Evaluates it unless it has a known_element().
jit::Buffer read_to_host(const NodePtr& node);

}  // namespace weft::lazy

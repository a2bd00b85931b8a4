#pragma once

#include "lazy/record.h"

namespace weft::lazy {

/// Records the nodes of a graph as pending ops, each blamed on its own origin. So the result of a transform
/// is like any other work: it joins the open body, if there is one, and is found in the cache by structure.
class Replay {
 public:
  /// Records each node that needs no more than `arguments`, which stand for the first parameters.
  Replay(std::shared_ptr<const ir::Graph> graph, std::span<const Tensor> arguments);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  /// The results. One that needs a further parameter is empty.
  [[nodiscard]] Tensors results() const { return results_among(values_); }
  /// Records the other nodes with `arguments` for the further parameters, and returns all results.
  [[nodiscard]] Tensors finish(std::span<const Tensor> arguments) const;

 private:
  [[nodiscard]] Tensors results_among(const std::vector<Tensor>& values) const;

  std::shared_ptr<const ir::Graph> graph_;
  std::vector<const ir::Node*> waiting_;  // For the further parameters.
  std::vector<Tensor> values_;            // By id. Only those that are still to be used are held.
};

/// Records `graph` with `arguments` for all its parameters, and returns its results.
inline Tensors record_graph(const ir::Graph& graph, std::span<const Tensor> arguments) {
  return Replay({std::shared_ptr<void>(), &graph}, arguments).results();
}

}  // namespace weft::lazy

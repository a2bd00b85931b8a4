#pragma once

#include <algorithm>

#include "ir/builder.h"

namespace weft::jit {

/// What the values of a graph have become, for a rule of ir::rewrite that reaches beyond a node's operands.
class Renaming {
 public:
  /// `old_graph` must outlive the object.
  explicit Renaming(const ir::Graph& old_graph)
      : old_graph_(&old_graph), renamed_(old_graph.definitions.size()) {}

  /// Notes that `results` stand for those of the node at `site`, and returns them.
  ir::Values record(const ir::Site& site, ir::Values results) {
    for (std::size_t i = 0; i < results.size(); ++i) renamed_[site.old_node.results[i].id] = results[i];
    return results;
  }

  /// The new name of `value`: a parameter, or a result that was recorded before `site`.
  ir::Value operator()(const ir::Site& site, ir::Value value) const {
    if (old_graph_->producer(value) != nullptr) return renamed_[value.id];
    const ir::Values& parameters = old_graph_->parameters;
    return site.builder.graph().parameters[std::ranges::find(parameters, value) - parameters.begin()];
  }

 private:
  const ir::Graph* old_graph_;
  ir::Values renamed_;
};

}  // namespace weft::jit

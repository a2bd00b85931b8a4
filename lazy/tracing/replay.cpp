#include "lazy/tracing/replay.h"

#include <algorithm>

#include "lazy/borrowed.h"

namespace weft::lazy {
namespace {

// Records the nodes whose operands are all among `values`, and removes them from `waiting`. A value is let
// go with its last use, since a handle on it would count as a reason to store it.
void record_ready(const ir::Graph& graph, std::vector<const ir::Node*>& waiting,
                  std::vector<Tensor>& values) {
  std::vector<int> uses(values.size());
  for (const ir::Value result : graph.results) ++uses[result.id];
  for (const ir::Node* node : waiting) {
    for (const ir::Value operand : node->operands) ++uses[operand.id];
  }
  const ir::CallSite::Pause own_origins;
  for (const ir::Node*& node : waiting) {
    Tensors operands;
    for (const ir::Value operand : node->operands) operands.push_back(values[operand.id]);
    if (std::ranges::any_of(operands, Access::is_empty)) continue;
    for (const ir::Value operand : node->operands) {
      if (--uses[operand.id] == 0) values[operand.id] = Tensor();
    }
    const ir::CallSite site(node->operation.origin.call, node->operation.origin.line);
    if (node->kind() == ir::OpKind::control || node->results.size() > 1) {
      const Tensors results = record_all(node->operation, operands);
      for (std::size_t i = 0; i < results.size(); ++i) values[node->results[i].id] = results[i];
    } else {
      values[node->result().id] = record(node->operation, operands);
    }
    node = nullptr;
  }
  std::erase(waiting, nullptr);
}

}  // namespace

Replay::Replay(std::shared_ptr<const ir::Graph> graph, std::span<const Tensor> arguments)
    : graph_(std::move(graph)), values_(graph_->definitions.size()) {
  for (std::size_t i = 0; i < arguments.size(); ++i)
    values_[graph_->parameters[i].id] = as_it_is_now(arguments[i]);
  for (const ir::Node& node : graph_->nodes) waiting_.push_back(&node);
  record_ready(*graph_, waiting_, values_);
}

Tensors Replay::finish(std::span<const Tensor> arguments) const {
  std::vector<Tensor> values = values_;
  const auto further = std::span(graph_->parameters).last(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) values[further[i].id] = as_it_is_now(arguments[i]);
  std::vector<const ir::Node*> waiting = waiting_;
  record_ready(*graph_, waiting, values);
  return results_among(values);
}

Tensors Replay::results_among(const std::vector<Tensor>& values) const {
  Tensors results;
  for (const ir::Value result : graph_->results) {
    const Tensor& value = values[result.id];
    results.push_back(Access::is_empty(value) ? value : unchanged(value));
  }
  return results;
}

}  // namespace weft::lazy

#include "jit/fusion/storage.h"

namespace weft::jit {

std::optional<int> donated_to(const ir::Graph& graph, ir::Value operand) {
  const ir::Node* node = graph.producer(operand);
  if (node == nullptr || node->op() != ir::Op::donate) return std::nullopt;
  return static_cast<int>(node->operation.result());
}

std::optional<ir::Value> previous_occupant(const ir::Graph& graph, ir::Value value) {
  const ir::Node* node = graph.producer(value);
  if (node == nullptr) return std::nullopt;
  if (node->op() == ir::Op::reshape || node->op() == ir::Op::donate) return node->operands.front();
  for (const ir::Value operand : node->operands) {
    if (const auto result = donated_to(graph, operand); result && node->results[*result] == value)
      return operand;
  }
  return std::nullopt;
}

ir::Value storage_of(const ir::Graph& graph, ir::Value value) {
  while (const auto previous = previous_occupant(graph, value)) value = *previous;
  return value;
}

ir::Value through_views(const ir::Graph& graph, ir::Value value) {
  for (const ir::Node* node = graph.producer(value); node != nullptr && node->kind() == ir::OpKind::view;
       node = graph.producer(value))
    value = node->operands.front();
  return value;
}

}  // namespace weft::jit

#include "lazy/record.h"

#include <algorithm>
#include <array>

#include "ir/infer.h"
#include "lazy/pending/evaluate.h"
#include "lazy/pending/growth.h"
#include "lazy/tracing/trace.h"

namespace weft::lazy {
namespace {

// A size with more atoms than this becomes a symbol, so that a loop cannot pile up its expression.
constexpr std::int64_t max_size_weight = 16;

// Tensors of rank 0 and those without data follow the others, which must agree.
jit::Backend* common_backend(std::span<const NodePtr> operands) {
  const Node* leader = nullptr;
  for (const NodePtr& operand : operands) {
    if (operand->backend == nullptr) continue;
    if (leader == nullptr || (leader->type.rank() == 0 && operand->type.rank() > 0)) {
      leader = operand.get();
    } else if (operand->type.rank() > 0 && operand->backend != leader->backend) {
      ir::fail<DeviceError>("{} is on {} but {} is on {}; move one of them with to()",
                            ir::describe(leader->type), leader->backend->name(), ir::describe(operand->type),
                            operand->backend->name());
    }
  }
  return leader != nullptr ? leader->backend : nullptr;
}

// A node with all that follows from its operands and from the open trace.
NodePtr make_node(Node::Kind kind, std::vector<NodePtr> operands, ir::Operation operation = {}) {
  auto node = std::make_shared<Node>(kind);
  node->backend = common_backend(operands);
  if (const Trace* trace = Trace::current()) {
    node->recorded_in = trace->serial();
    node->needs = trace->body_needed_by(operation);
  }
  for (const NodePtr& operand : operands) {
    if (operand->needs && (!node->needs || operand->needs->serial > node->needs->serial))
      node->needs = operand->needs;
  }
  node->operands = std::move(operands);
  measure_growth(*node);
  node->operation = std::move(operation);
  node->operation.origin = {.line = ir::CallSite::line(), .call = ir::CallSite::name()};
  return node;
}

std::vector<NodePtr> usable_nodes(std::span<const Tensor> tensors) {
  std::vector<NodePtr> nodes;
  nodes.reserve(tensors.size());
  for (const Tensor& tensor : tensors) nodes.push_back(usable_node(tensor));
  return nodes;
}

void check_rank(const ir::Type& type) {
  if (type.rank() > max_rank) ir::fail<LimitError>("rank {} is above the limit of {}", type.rank(), max_rank);
}

std::vector<ir::Type> infer_results(const Node& node) {
  std::array<const ir::Type*, 4> few{};  // Spares nearly every op an allocation.
  std::vector<const ir::Type*> many(node.operands.size() > few.size() ? node.operands.size() : 0);
  const std::span<const ir::Type*> operands =
      many.empty() ? std::span(few).first(node.operands.size()) : many;
  std::ranges::transform(node.operands, operands.begin(),
                         [](const NodePtr& operand) { return &operand->type; });

  std::vector<ir::Type> results = ir::infer(node.operation, operands, guards());
  std::ranges::for_each(results, check_rank);
  if (Trace::current() != nullptr) return results;
  for (ir::Type& type : results) {
    for (ir::Size& size : type.shape) {
      if (size.is_constant() || size.weight() <= max_size_weight) continue;
      size = ir::make_symbol({.name = "size", .value = size.value()});
    }
  }
  return results;
}

Tensor finish(NodePtr node) {
  if (Trace::current() == nullptr) limit_growth(node);
  return Access::tensor(std::move(node));
}

}  // namespace

Tensor record(ir::Operation operation, std::span<const Tensor> operands) {
  NodePtr node = make_node(Node::Kind::op, usable_nodes(operands), std::move(operation));
  node->type = std::move(infer_results(*node).front());
  return finish(std::move(node));
}

Tensor record(ir::Operation operation, std::initializer_list<Tensor> operands) {
  return record(std::move(operation), std::span(operands));
}

std::vector<Tensor> record_all(ir::Operation operation, std::span<const Tensor> operands) {
  const NodePtr tuple = make_node(Node::Kind::tuple, usable_nodes(operands), std::move(operation));
  std::vector<NodePtr> projections;
  for (ir::Type& type : infer_results(*tuple)) {
    const NodePtr& projection = projections.emplace_back(make_node(Node::Kind::projection, {tuple}));
    projection->position = static_cast<int>(tuple->outputs.size());
    projection->type = type;
    tuple->outputs.push_back({std::move(type), projection});
  }
  std::vector<Tensor> results;
  results.reserve(projections.size());
  for (NodePtr& projection : projections) results.push_back(finish(std::move(projection)));
  return results;
}

Tensor record_boundary(const Tensor& tensor, ir::Type type, jit::Backend* backend) {
  NodePtr node = make_node(Node::Kind::boundary, {readable_node(tensor)});
  node->type = std::move(type);
  node->backend = backend;
  return finish(std::move(node));
}

const ir::Type& type_of(const Tensor& tensor) { return Access::node(tensor)->type; }

ir::Guards& guards() {
  const Trace* trace = Trace::current();
  return trace != nullptr ? trace->guards() : ir::Guards::unrecorded();
}

ir::Shape to_ir(const Shape& shape) {
  ir::Shape sizes;
  sizes.reserve(shape.size());
  for (const Dim& size : shape) sizes.push_back(size.expression());
  return sizes;
}

Shape to_public(std::span<const ir::Size> shape) { return std::vector<Dim>(shape.begin(), shape.end()); }

int normalize_axis(Axis axis, int rank) {
  if (axis.value < -rank || axis.value >= rank) {
    ir::fail<ShapeError>("axis {} is out of range for rank {}", axis.value, rank);
  }
  return static_cast<int>(axis.value < 0 ? axis.value + rank : axis.value);
}

Tensor from_host(const jit::Buffer& host, ir::Type type) {
  check_rank(type);
  // The data stays as it is when a trace is replayed, and so must its shape.
  if (const Trace* trace = Trace::current()) {
    for (ir::Size& size : type.shape) {
      if (trace->varies(size)) size = trace->guards().pin(size);
    }
  }
  jit::Backend& backend = default_backend();
  return Access::tensor(make_data(std::move(type), {&backend, backend.upload(host)}));
}

jit::Buffer host_buffer(const Tensor& tensor) { return read_to_host(readable_node(tensor)); }

}  // namespace weft::lazy

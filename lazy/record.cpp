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

[[noreturn, gnu::noinline]] void reject_devices(const Node& a, const Node& b) {
  ir::fail<DeviceError>("{} is on {} but {} is on {}; move one of them with to()", ir::describe(a.type),
                        a.backend->name(), ir::describe(b.type), b.backend->name());
}

// Tensors of rank 0 and those without data follow the others, which must agree.
jit::Backend* common_backend(const Nodes& operands) {
  const Node* leader = nullptr;
  for (const NodePtr& operand : operands) {
    if (operand->backend == nullptr) continue;
    if (leader == nullptr || (leader->type.shape.empty() && !operand->type.shape.empty())) {
      leader = operand.get();
    } else if (operand->backend != leader->backend && !operand->type.shape.empty()) {
      reject_devices(*leader, *operand);
    }
  }
  return leader != nullptr ? leader->backend : nullptr;
}

// Gives a node all that follows from its operands, its operation and the open trace.
void link(Node& node) {
  node.operation.origin = {.line = ir::CallSite::line(), .call = ir::CallSite::name()};
  node.backend = common_backend(node.operands);
  for (const NodePtr& operand : node.operands) node.from_borrowed |= operand->from_borrowed;
  const Trace* trace = Trace::current();
  if (trace == nullptr) return;  // Then no usable operand needs a body.
  Trace::count_op();
  node.recorded_in = trace->serial();
  node.needs = trace->body_needed_by(node.operation);
  for (const NodePtr& operand : node.operands) {
    if (operand->needs && (!node.needs || operand->needs->serial > node.needs->serial))
      node.needs = operand->needs;
  }
}

// `operands` holds tensors, or references to them.
NodePtr make_operation(ir::Operation&& operation, const auto& operands, ir::Type&& type) {
  NodePtr node = allocate_node(std::move(operation), std::move(type));
  for (const Tensor& operand : operands) node->operands.push_back(Access::node(operand));
  link(*node);
  return node;
}

NodePtr make_follower(Node::Kind kind, NodePtr operand, ir::Type type) {
  NodePtr node = allocate_node(kind);
  node->operands.push_back(std::move(operand));
  node->type = std::move(type);
  link(*node);
  return node;
}

detail::SmallVector<const ir::Type*, 8> usable_types(const auto& operands) {
  detail::SmallVector<const ir::Type*, 8> types;
  for (const Tensor& operand : operands) types.push_back(&usable_node(operand)->type);
  return types;
}

void check_rank(const ir::Type& type) {
  if (type.rank() > max_rank) ir::fail<LimitError>("rank {} is above the limit of {}", type.rank(), max_rank);
}

void limit_type(ir::Type& type) {
  check_rank(type);
  for (ir::Size& size : type.shape) {
    if (size.is_constant() || size.weight() <= max_size_weight || Trace::current() != nullptr) continue;
    size = ir::make_symbol({.name = "size", .value = size.value()});
  }
}

Tensor finish(NodePtr&& node) {
  if (measure_growth(*node) && Trace::current() == nullptr) limit_growth(node);
  return Access::tensor(std::move(node));
}

// Every op passes here, and the calls between its small steps would take a third of its time.
[[gnu::flatten]] Tensor record_single(ir::Operation&& operation, const auto& operands) {
  ir::Type type = ir::infer_single(operation, usable_types(operands), guards());
  limit_type(type);
  return finish(make_operation(std::move(operation), operands, std::move(type)));
}

}  // namespace

Tensor record(ir::Operation operation, std::span<const Tensor> operands) {
  return record_single(std::move(operation), operands);
}

Tensor record(ir::Operation&& operation, std::initializer_list<Tensor> operands) {
  return record_single(std::move(operation), std::span(operands));
}

[[gnu::flatten]] Tensor record(ir::Op op, const Tensor& a, const Tensor& b) {
  return record_single({.op = op}, std::array{std::cref(a), std::cref(b)});
}

[[gnu::flatten]] Tensor record(ir::Literal number) {
  return finish(make_operation(ir::make_full(number), std::array<Tensor, 0>(), {number.dtype}));
}

Tensors record_all(ir::Operation operation, std::span<const Tensor> operands) {
  Tensors results;
  if (operation.op == ir::Op::call && operation.regions.front()->results.size() == 1) {
    results.push_back(record_single(std::move(operation), operands));
    return results;
  }
  std::vector<ir::Type> types = ir::infer(operation, usable_types(operands), guards());
  std::ranges::for_each(types, limit_type);
  const NodePtr node = make_operation(std::move(operation), operands, {});
  node->kind = Node::Kind::tuple;
  measure_growth(*node);
  Nodes projections;
  node->outputs.reserve(types.size());
  for (ir::Type& type : types) {
    const NodePtr& projection = projections.emplace_back(make_follower(Node::Kind::projection, node, type));
    projection->position = static_cast<int>(node->outputs.size());
    node->outputs.push_back({std::move(type), projection});
  }
  for (NodePtr& projection : projections) results.push_back(finish(std::move(projection)));
  return results;
}

Tensor record_boundary(const Tensor& tensor, ir::Type type, jit::Backend* backend) {
  NodePtr node = make_follower(Node::Kind::boundary, readable_node(tensor), std::move(type));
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
  NodePtr node = make_data(std::move(type), {&backend, backend.upload(host)});
  if (host.is_borrowed()) node->host_copy = host.memory;  // On any device, data() shows the user's own.
  return Access::tensor(std::move(node));
}

jit::Buffer host_buffer(const Tensor& tensor) { return read_to_host(readable_node(tensor)); }

}  // namespace weft::lazy

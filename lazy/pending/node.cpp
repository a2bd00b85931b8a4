#include "lazy/pending/node.h"

#include <algorithm>

#include "ir/diagnostics.h"
#include "lazy/pending/growth.h"

namespace weft::lazy {
namespace {

// Nodes free each other by recursion up to this depth. Deeper ones queue their operands in `dying`.
constexpr int deepest_death = 32;
constinit thread_local int death_depth = 0;
constinit thread_local Nodes* dying = nullptr;

[[gnu::noinline]] void free_without_recursion(Nodes& nodes) {
  if (dying != nullptr) {
    for (NodePtr& node : nodes) dying->push_back(std::move(node));
    return;
  }
  dying = &nodes;
  while (!nodes.empty()) {
    const NodePtr next = std::move(nodes.back());
    nodes.pop_back();
  }
  dying = nullptr;
}

}  // namespace

Storage Storage::owned_on(jit::Backend& target) const {
  if (!buffer.is_borrowed()) return {&target, on(target)};
  const jit::Buffer copy = jit::allocate_host(buffer.bytes);
  std::copy_n(backend->download(buffer).memory.get(), buffer.bytes, copy.memory.get());
  return {&target, target.upload(copy)};
}

[[gnu::flatten]] Node::~Node() {
  if (operands.empty()) return;
  ++death_depth < deepest_death ? operands.clear() : free_without_recursion(operands);
  --death_depth;
}

void Node::release_operands(Nodes& released) {
  for (NodePtr& operand : operands) released.push_back(std::move(operand));
  operands.clear();
  growth.nodes.store(0, std::memory_order_relaxed);
  growth.uncounted.store(0, std::memory_order_relaxed);
}

void Node::fail(std::exception_ptr error, Nodes& released) {
  if (storage() != nullptr) return;
  release_operands(released);
  failure = std::move(error);
}

void Node::publish(Storage&& result, Nodes& released) {
  if (storage() != nullptr) return;
  release_operands(released);
  storage_ = std::move(result);
  evaluated_.store(true, std::memory_order_release);
}

NodePtr make_data(ir::Type type, Storage storage) {
  NodePtr node = allocate_node(Node::Kind::data);
  node->type = std::move(type);
  node->backend = storage.backend;
  node->from_borrowed = storage.buffer.is_borrowed();
  measure_growth(*node);
  Nodes none;
  node->publish(std::move(storage), none);
  return node;
}

void Access::reject_empty() {
  ir::fail<ValueError>("the tensor is empty: it was default-constructed or moved from");
}

}  // namespace weft::lazy

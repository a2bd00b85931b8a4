#include "lazy/pending/node.h"

#include <algorithm>

#include "ir/diagnostics.h"
#include "lazy/pending/growth.h"
#include "lazy/pending/recycler.h"

namespace weft::lazy {
namespace {

// While a node dies on this thread, those that die with it queue their operands here.
constinit thread_local Nodes* dying = nullptr;

}  // namespace

Storage Storage::owned_on(jit::Backend& target) const {
  if (!buffer.is_borrowed()) return {&target, on(target)};
  const jit::Buffer copy = jit::allocate_host(buffer.bytes);
  std::copy_n(backend->download(buffer).memory.get(), buffer.bytes, copy.memory.get());
  return {&target, target.upload(copy)};
}

Node::~Node() {
  if (operands.empty()) return;
  if (dying != nullptr) {
    for (NodePtr& operand : operands) dying->push_back(std::move(operand));
    return;
  }
  dying = &operands;
  while (!operands.empty()) {
    const NodePtr next = std::move(operands.back());
    operands.pop_back();
  }
  dying = nullptr;
}

void Node::publish(Storage&& result, Nodes& released) {
  if (storage() != nullptr) return;
  for (NodePtr& operand : operands) released.push_back(std::move(operand));
  operands.clear();
  count_stored(result.buffer.bytes);
  storage_ = std::move(result);
  evaluated_.store(true, std::memory_order_release);
}

NodePtr allocate_node(Node::Kind kind) { return std::allocate_shared<Node>(Recycler<Node>(), kind); }

NodePtr make_data(ir::Type type, Storage storage) {
  NodePtr node = allocate_node(Node::Kind::data);
  node->type = std::move(type);
  node->backend = storage.backend;
  Nodes none;
  node->publish(std::move(storage), none);
  return node;
}

void Access::reject_empty() {
  ir::fail<ValueError>("the tensor is empty: it was default-constructed or moved from");
}

}  // namespace weft::lazy

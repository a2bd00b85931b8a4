#include "lazy/pending/node.h"

#include <algorithm>
#include <iterator>

#include "ir/diagnostics.h"

namespace weft::lazy {
namespace {

// While a node dies on this thread, those that die with it queue their operands here.
constinit thread_local std::vector<NodePtr>* dying = nullptr;

}  // namespace

Storage Storage::owned_on(jit::Backend& target) const {
  if (!buffer.borrowed) return {&target, on(target)};
  const jit::Buffer copy = jit::allocate_host(buffer.bytes);
  std::copy_n(backend->download(buffer).memory.get(), buffer.bytes, copy.memory.get());
  return {&target, target.upload(copy)};
}

std::mutex& graph_mutex() {
  static std::mutex& mutex =
      *new std::mutex;  // Never freed, so that tensors work while statics are destroyed.
  return mutex;
}

Node::~Node() {
  if (operands.empty()) return;
  if (dying != nullptr) {
    std::ranges::move(operands, std::back_inserter(*dying));
    return;
  }
  dying = &operands;
  while (!operands.empty()) {
    const NodePtr next = std::move(operands.back());
    operands.pop_back();
  }
  dying = nullptr;
}

void Node::publish(const Storage& result, std::vector<NodePtr>& released) {
  if (storage() != nullptr) return;
  released.insert(released.end(), std::make_move_iterator(operands.begin()),
                  std::make_move_iterator(operands.end()));
  operands.clear();
  storage_ = result;
  depth.store(0, std::memory_order_relaxed);
  evaluated_.store(true, std::memory_order_release);
}

void Node::update_depth() {
  int deepest = 0;
  for (const NodePtr& operand : operands)
    deepest = std::max(deepest, operand->depth.load(std::memory_order_relaxed));
  depth.store(deepest + 1, std::memory_order_relaxed);
}

NodePtr make_data(ir::Type type, const Storage& storage) {
  auto node = std::make_shared<Node>(Node::Kind::data);
  node->type = std::move(type);
  node->backend = storage.backend;
  std::vector<NodePtr> none;
  node->publish(storage, none);
  return node;
}

void Access::reject_empty() {
  ir::fail<ValueError>("the tensor is empty: it was default-constructed or moved from");
}

}  // namespace weft::lazy

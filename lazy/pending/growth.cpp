#include "lazy/pending/growth.h"

#include "lazy/pending/evaluate.h"
#include "lazy/pending/snapshot.h"

namespace weft::lazy {
namespace {

// Deep enough that a whole network stays one graph.
constexpr int max_depth = 1000;
constexpr std::int64_t max_pinned_bytes = std::int64_t{256} << 20;

constexpr auto relaxed = std::memory_order_relaxed;

// The guess counts an input on every use, and also if it has a handle; a walk finds the truth.
bool frees_much_memory(const NodePtr& node) {
  if (node->pinned.load(relaxed) <= max_pinned_bytes) return false;
  const auto is_stored = [](const Node& candidate) { return candidate.storage() != nullptr; };
  const std::int64_t pinned = Snapshot({&node, 1}, is_stored).pinned_bytes();
  node->pinned.store(pinned, relaxed);
  // A value that is about as large as its inputs is better left to fuse into its users.
  return pinned > max_pinned_bytes && node->type.bytes().value() <= pinned / 2;
}

}  // namespace

void measure_growth(Node& node) {
  node.update_depth();
  std::int64_t pinned = 0;
  for (const NodePtr& operand : node.operands) {
    if (const Storage* storage = operand->storage()) {
      pinned += storage->buffer.bytes;
    } else {
      pinned += operand->pinned.load(relaxed);
      operand->pinned.store(0, relaxed);
    }
  }
  node.pinned.store(pinned, relaxed);
}

void limit_growth(const NodePtr& node) {
  if (node->depth.load(relaxed) <= max_depth && !frees_much_memory(node)) return;
  try {
    evaluate({&node, 1});
  } catch (const Error& error) {
    // Later links of the chain fail at this node, and do not walk and compile all of it again. But what did
    // not fit in memory may fit later, or may never have to be stored.
    const std::lock_guard lock(graph_mutex());
    if (dynamic_cast<const LimitError*>(&error) == nullptr) node->failure = std::current_exception();
  }
  node->depth.store(0, relaxed);
  node->pinned.store(0, relaxed);
}

}  // namespace weft::lazy

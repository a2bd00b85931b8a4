#include "lazy/pending/growth.h"

#include <weft/embedding.h>

#include <algorithm>
#include <array>
#include <deque>

#include "lazy/pending/evaluate.h"

namespace weft::lazy {
namespace {

// Most networks stay below this, and so stay one graph.
constexpr int max_nodes = 2048;
// How many more a graph may gain while it waits for a familiar op to end in; as many again for a modest one.
constexpr int patience = max_nodes / 2;
// So that a few calls stay pending together, however large their functions.
constexpr std::size_t heaviest_node = max_nodes / 8;
constexpr std::int64_t max_waiting_bytes = std::int64_t{256} << 20;
// A graph of max_nodes smaller tensors is within that anyway.
constexpr std::int64_t least_large_bytes = max_waiting_bytes / max_nodes;

constexpr auto relaxed = std::memory_order_relaxed;

// The ops that this thread's last few cuts ended in. A loop that is cut at one op each time gives one graph,
// where otherwise it would give one for each op of its body.
class RecentCuts {
 public:
  [[nodiscard]] bool contains(const Node& node) const {
    return std::ranges::count(sites_, site_of(node)) > 0;
  }
  void add(const Node& node) {
    if (!contains(node)) sites_[next_++ % sites_.size()] = site_of(node);
  }

 private:
  using Site = std::tuple<const char*, std::int32_t, ir::Op>;
  static Site site_of(const Node& node) {
    return {node.operation.origin.line.file, node.operation.origin.line.line, node.operation.op};
  }

  std::array<Site, 8> sites_{};
  std::size_t next_ = 0;
};

constinit thread_local RecentCuts recent_cuts;

class ReaderQueue {
 public:
  static ReaderQueue& shared() {
    static ReaderQueue& queue =
        *new ReaderQueue;  // Never freed, so that tensors work while statics are destroyed.
    return queue;
  }

  // Adds `reader`, and returns those of the older ones that it pushes out and that still live.
  Nodes add(const NodePtr& reader, std::int64_t bytes) {
    Nodes left;
    const std::lock_guard lock(mutex_);
    entries_.push_back({reader, bytes});
    for (bytes_ += bytes; bytes_ > max_waiting_bytes && entries_.size() > 1; entries_.pop_front()) {
      bytes_ -= entries_.front().bytes;
      if (NodePtr oldest = entries_.front().reader.lock()) left.push_back(std::move(oldest));
    }
    return left;
  }

 private:
  struct Entry {
    std::weak_ptr<Node> reader;
    std::int64_t bytes;
  };

  std::mutex mutex_;
  std::deque<Entry> entries_;
  std::int64_t bytes_ = 0;
};

// The bytes of `type` if it is large, up to the queue's limit; otherwise 0.
inline std::int64_t large_bytes(const ir::Type& type) {
  auto bytes = static_cast<double>(ir::byte_width(type.dtype));
  for (const ir::Size& extent : type.shape) bytes *= static_cast<double>(extent.value());
  return bytes < least_large_bytes ? 0
                                   : static_cast<std::int64_t>(std::min<double>(bytes, max_waiting_bytes));
}

// A call or a loop brings all the ops of its body into the compile.
inline int weight_of(const Node& node) {
  std::size_t ops = 1;
  for (const auto& region : node.operation.regions) ops += region->nodes.size();
  return static_cast<int>(std::min(ops, heaviest_node));
}

Snapshot graph_of(const NodePtr& node) {
  return {{&node, 1}, [](const Node& end) { return end.storage() != nullptr; }};
}

void evaluate_unasked(const NodePtr& node, Snapshot::Keep keep) {
  try {
    evaluate({&node, 1}, keep);
  } catch (const CompileError&) {
    throw;
  } catch (const CancelledError&) {
    throw;
  } catch (const LimitError&) {
    node->growth.nodes = node->growth.uncounted = 0;  // It may fit later, or never have to be stored.
  } catch (...) {                                     // A user's op may throw anything.
    Nodes released;
    const std::lock_guard lock(graph_mutex);
    node->fail(std::current_exception(), released);
  }
}

void cut_if_long(const NodePtr& node) {
  const int excess = node->growth.nodes.load(relaxed) - max_nodes;
  if (excess <= 0 || (excess <= patience && !recent_cuts.contains(*node))) return;
  if (excess <= 2 * patience && node->growth.bytes > 0 && !graph_of(node).is_modest(*node)) return;
  recent_cuts.add(*node);
  evaluate_unasked(node, Snapshot::Keep::held);
}

// A value that is about as large as its inputs is better left to fuse into its users. Memory that is borrowed
// with no owner may be gone, if the user has given up on reading this.
bool frees_memory(const NodePtr& reader) {
  const Snapshot graph = graph_of(reader);
  const auto is_safe = [](const NodePtr& input) {
    return input->storage() != nullptr && input->storage()->buffer.memory.use_count() > 0;
  };
  return !graph.steps().empty() && graph.pinned_bytes() >= least_large_bytes &&
         reader->type.bytes().value() <= graph.pinned_bytes() / 2 &&
         std::ranges::all_of(graph.inputs(), is_safe);
}

}  // namespace

// Only a walk could count a graph's nodes, but two counts never exceed it by much. One passes each node on to
// its first user alone. The other follows the longest operand, and adds the branches that are too short to
// share its past. It is the one that grows when first users are dropped.
bool measure_growth(Node& node) {
  Node::Growth& own = node.growth;
  int longest = 0;
  for (const NodePtr& operand : node.operands) {
    const Node::Growth& other = operand->growth;
    own.bytes_read += operand->kind == Node::Kind::tuple ? other.bytes_read : other.bytes;
    longest = std::max(longest, other.nodes.load(relaxed));
  }
  int uncounted = weight_of(node);
  int branches = uncounted;
  for (const NodePtr& operand : node.operands) {
    Node::Growth& other = operand->growth;
    const int taken = other.uncounted.load(relaxed);
    other.uncounted.store(0, relaxed);
    uncounted += taken;
    if (2 * other.nodes.load(relaxed) < longest) branches += taken;
  }
  const int nodes = std::max(uncounted, longest + branches);
  own.bytes = large_bytes(node.type);
  own.uncounted.store(uncounted, relaxed);
  own.nodes.store(nodes, relaxed);
  return nodes > max_nodes || own.bytes_read > 0;
}

void limit_growth(const NodePtr& node) {
  cut_if_long(node);
  if (node->growth.bytes_read == 0 || node->storage() != nullptr) return;
  for (const NodePtr& reader : ReaderQueue::shared().add(node, node->growth.bytes_read)) {
    if (reader->storage() == nullptr && frees_memory(reader))
      evaluate_unasked(reader, Snapshot::Keep::useful);
  }
}

}  // namespace weft::lazy

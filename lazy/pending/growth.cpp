#include "lazy/pending/growth.h"

#include <algorithm>
#include <array>

#include "lazy/pending/evaluate.h"

namespace weft::lazy {
namespace {

constexpr std::int64_t bytes_per_weight = 128 << 10;
// A graph that turns out lighter than this is left to grow, by enough that walks stay rare.
constexpr std::int64_t least_cut_weight = max_weight * 3 / 4;
// How much longer a graph may wait for a familiar op to end in.
constexpr std::int64_t patience = max_weight / 2;

constexpr auto relaxed = std::memory_order_relaxed;

// Nodes are counted by thread, so that threads that record share no cache line.
constinit thread_local std::int64_t recorded_weight = 0;
constinit std::atomic<std::int64_t> stored_weight = 0;

std::int64_t growth_clock() { return recorded_weight + stored_weight.load(relaxed); }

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

// If it is not, the nodes of its graph are made no older than its weight.
bool is_too_heavy(const NodePtr& node) {
  const Snapshot snapshot({&node, 1},
                          [](const Node& end) { return end.storage() != nullptr || end.failure; });
  // A value that is about as large as its inputs frees little, and is better left to fuse into its users.
  const bool frees = node->type.bytes().value() <= snapshot.pinned_bytes() / 2;
  const std::int64_t weight =
      std::ssize(snapshot.steps()) + (frees ? snapshot.pinned_bytes() / bytes_per_weight : 0);
  if (weight >= least_cut_weight) return true;
  const bool hides_weight = !frees && snapshot.pinned_bytes() / bytes_per_weight >= least_cut_weight;
  if (hides_weight) return false;  // Its users, which may be smaller, are weighed too.
  const std::int64_t since =
      growth_clock() - std::ssize(snapshot.steps()) - snapshot.pinned_bytes() / bytes_per_weight;
  for (const NodePtr& step : snapshot.steps())
    step->since.store(std::max(since, step->since.load(relaxed)), relaxed);
  return false;
}

}  // namespace

void count_stored(std::int64_t bytes) {
  if (bytes >= bytes_per_weight) stored_weight.fetch_add(bytes / bytes_per_weight, relaxed);
}

std::int64_t count_pending(Node& node) {
  ++recorded_weight;
  const std::int64_t now = growth_clock();
  std::int64_t since = now;
  for (const NodePtr& operand : node.operands) {
    if (operand->storage() == nullptr) since = std::min(since, operand->since.load(relaxed));
  }
  node.since.store(since, relaxed);
  return now - since;
}

void limit_growth(const NodePtr& node, std::int64_t age) {
  if ((age <= max_weight + patience && !recent_cuts.contains(*node)) || !is_too_heavy(node)) return;
  recent_cuts.add(*node);
  try {
    evaluate({&node, 1}, Snapshot::Keep::held);
  } catch (const LimitError&) {    // NOLINT(bugprone-empty-catch): it may fit later, or never be stored.
  } catch (const CompileError&) {  // NOLINT(bugprone-empty-catch): the ban may end before anybody reads.
  } catch (const Error&) {
    // Later links of the chain fail at this node, and do not walk and compile all of it again.
    const std::lock_guard lock(graph_mutex);
    node->failure = std::current_exception();
  }
  node->since.store(growth_clock(), relaxed);
}

}  // namespace weft::lazy

#pragma once

#include <span>

#include "jit/evaluate.h"
#include "lazy/pending/node.h"

namespace weft::lazy {

/// The nodes that some roots depend on, in order and with their wiring copied out in one walk under the
/// lock. It stays valid whatever other threads evaluate afterwards.
class Snapshot {
 public:
  /// Whether the walk stops at a node, which becomes a parameter. It is called under the lock. The walk
  /// also stops at a node that has failed or is claimed.
  using IsInput = FunctionRef<bool(const Node&)>;
  /// Which values are results.
  enum class Keep : std::uint8_t {
    roots,   ///< The roots alone.
    useful,  ///< After them, those that would otherwise be computed again and again.
    held,    ///< After the roots, all that is modest and that something else refers to, so that the rest is
             ///< freed.
  };

  /// Walks from `roots`. `first_inputs` become the first parameters, even if nothing uses them.
  Snapshot(std::span<const NodePtr> roots, IsInput is_input, Keep keep = Keep::roots,
           std::span<const NodePtr> first_inputs = {});
  ~Snapshot();
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  /// The node behind each parameter. None occurs twice.
  [[nodiscard]] std::span<const NodePtr> inputs() const { return inputs_; }
  /// The nodes to compute, each after its operands.
  [[nodiscard]] std::span<const NodePtr> steps() const { return steps_; }
  /// The node behind each result.
  [[nodiscard]] std::span<const NodePtr> results() const { return results_; }
  /// The bytes of the inputs that nothing outside the walk refers to.
  [[nodiscard]] std::int64_t pinned_bytes() const { return pinned_bytes_; }
  /// Whether `node` is small, or no larger than twice the largest input: a state, and no broadcast of one.
  [[nodiscard]] bool is_modest(const Node& node) const;
  /// The error of an input that has failed, or null.
  [[nodiscard]] const std::exception_ptr& failure() const { return failure_; }
  /// The inputs that the evaluation may write over, since nothing can reach them once the results are there.
  /// If there are any, the results are claimed while the snapshot lives. With Keep::roots there are none.
  [[nodiscard]] std::span<const ir::Value> dead_inputs() const { return dead_inputs_; }

  /// The key of graph(), at much less than its cost.
  [[nodiscard]] jit::GraphKey key() const;
  /// The graph, with the sizes as they were recorded.
  [[nodiscard]] ir::Graph graph() const;

 private:
  void walk(const NodePtr& root, IsInput is_input, std::uint64_t id);
  void number_values();
  void find_held();
  void keep_more(Keep keep, std::uint64_t id);
  void find_needed();
  void claim_dead_inputs();
  void add_result(const NodePtr& node, ir::Value value);
  template <class Visit>
  void for_each_operation(const Visit& visit) const;

  detail::SmallVector<NodePtr, 8> inputs_;
  detail::SmallVector<NodePtr, 32> steps_;
  Nodes results_;
  Nodes siblings_;  // Projections that the walk looked at, which must not die under the lock.
  detail::SmallVector<ir::Value, 64> operands_;  // Of all operations, end to end.
  detail::SmallVector<std::size_t, 32> operand_counts_;
  detail::SmallVector<ir::Value, 4> result_values_;
  detail::SmallVector<ir::Value, 4> dead_inputs_;
  std::int64_t pinned_bytes_ = 0;
  std::int64_t largest_input_ = 0;
  std::exception_ptr failure_;
};

}  // namespace weft::lazy

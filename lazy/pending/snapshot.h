#pragma once

#include <functional>
#include <span>

#include "jit/evaluate.h"
#include "lazy/pending/node.h"

namespace weft::lazy {

/// The nodes that some roots depend on, in order and with their wiring copied out in one walk under the
/// lock. It stays valid whatever other threads evaluate afterwards.
class Snapshot {
 public:
  /// Whether the walk stops at a node, which becomes a parameter. It is called under the lock.
  using IsInput = std::function<bool(const Node&)>;
  /// Which values are results.
  enum class Keep : std::uint8_t {
    roots,   ///< The roots alone.
    useful,  ///< After them, those that would otherwise be computed again and again.
  };

  /// Walks from `roots`. `first_inputs` become the first parameters, even if nothing uses them.
  Snapshot(std::span<const NodePtr> roots, const IsInput& is_input, Keep keep = Keep::roots,
           std::span<const NodePtr> first_inputs = {});

  /// The node behind each parameter. None occurs twice.
  [[nodiscard]] const std::vector<NodePtr>& inputs() const { return inputs_; }
  /// The nodes to compute, each after its operands.
  [[nodiscard]] const std::vector<NodePtr>& steps() const { return steps_; }
  /// The node behind each result.
  [[nodiscard]] const std::vector<NodePtr>& results() const { return results_; }
  /// The bytes of the inputs that nothing outside the walk refers to.
  [[nodiscard]] std::int64_t pinned_bytes() const { return pinned_bytes_; }

  /// The key of graph(), at much less than its cost.
  [[nodiscard]] jit::GraphKey key() const;
  /// The graph, with the sizes as they were recorded.
  [[nodiscard]] ir::Graph graph() const;

 private:
  void walk(const NodePtr& root, const IsInput& is_input, std::uint64_t id);
  void number_values();
  void find_held();
  void keep_useful(std::uint64_t id);
  void add_result(const NodePtr& node, ir::Value value);
  template <class Visit>
  void for_each_operation(const Visit& visit) const;

  std::vector<NodePtr> inputs_;
  std::vector<NodePtr> steps_;
  std::vector<NodePtr> results_;
  std::vector<NodePtr> siblings_;  // Projections that the walk looked at, which must not die under the lock.
  ir::Values operands_;            // Of all operations, end to end.
  std::vector<std::size_t> operand_counts_;
  ir::Values result_values_;
  std::int64_t pinned_bytes_ = 0;
};

}  // namespace weft::lazy

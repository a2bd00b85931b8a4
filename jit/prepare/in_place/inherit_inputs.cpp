// A result that is an input with a little added or changed should cost only that little. Whether the input's
// memory can be had is known only when the plan runs, so the plan copies it in a step that the run may skip.
#include <algorithm>

#include "ir/builder.h"
#include "ir/index.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Value;

// In elements. Up to this, one fused kernel that writes the whole result is faster than two steps.
constexpr std::int64_t largest_rewritten = 1024;

class Inheritance {
 public:
  explicit Inheritance(const ir::Graph& graph) : graph_(graph), uses_(graph.use_counts()) {
    for (const Value result : graph.results) {
      const ir::Node* node = graph.producer(ir::through_reshapes(graph, result));
      if (node != nullptr && (appends(*node) || updates(*node))) heirs_.push_back(node);
    }
  }

  [[nodiscard]] bool is_empty() const { return heirs_.empty(); }

  ir::Values operator()(const ir::Site& site) const {
    if (std::ranges::count(heirs_, &site.old_node) == 0) return site.keep();
    ir::Builder& builder = site.builder;
    const bool overwrites = site.operation.op != Op::concatenate;
    ir::Values operands = site.operands;
    operands.front() = builder.apply({.op = Op::inherit, .ints = {overwrites ? 1 : 0}}, {operands.front()});
    if (overwrites) {
      operands.front() = builder.apply({.op = Op::donate, .ints = {0}}, {operands.front()});
      return builder.add(site.operation, std::move(operands));
    }
    for (Value& piece : std::span(operands).subspan(1)) piece = builder.apply(Op::copy, {piece});
    return builder.add({.op = Op::assemble, .ints = site.operation.ints}, std::move(operands));
  }

 private:
  [[nodiscard]] bool starts_from_input(const ir::Node& node) const {
    return graph_.producer(node.operands.front()) == nullptr;
  }

  // The input must be the start of the result in memory. One that keeps growing has a symbolic length.
  [[nodiscard]] bool appends(const ir::Node& node) const {
    if (node.op() != Op::concatenate || !starts_from_input(node)) return false;
    const std::span<const ir::Size> shape = graph_.type(node.operands.front()).shape;
    const int axis = node.operation.axis();
    return !shape[axis].is_constant() && ir::product(shape.first(axis)) == 1;
  }

  [[nodiscard]] bool updates(const ir::Node& node) const {
    return (node.op() == Op::scatter || node.op() == Op::update_slice) && starts_from_input(node) &&
           uses_[node.operands.front().id] == 1 && graph_.results.size() == 1 &&
           !ir::provably_at_most(graph_.type(node.result()).elements(), largest_rewritten);
  }

  const ir::Graph& graph_;
  std::vector<int> uses_;
  std::vector<const ir::Node*> heirs_;
};

}  // namespace

ir::Graph inherit_inputs(ir::Graph graph, ir::Guards& guards) {
  const Inheritance rule(graph);
  return rule.is_empty() ? std::move(graph) : ir::rewrite(graph, guards, ir::Rule(std::cref(rule)));
}

}  // namespace weft::jit

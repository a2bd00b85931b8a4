// Counts backward from the results, so that a step which reads a slice or a few rows is charged for those
// alone.
#include <algorithm>
#include <limits>
#include <ranges>

#include "ir/external.h"
#include "jit/fusion/storage.h"
#include "jit/fusion/work.h"
#include "jit/plan/excerpt.h"

namespace weft::jit {
namespace {

// The symbols that are left number steps and blocks, and the first stands for all.
double at_first_step(const ir::Size& size) {
  return static_cast<double>(ir::substitute(size, [](const ir::Symbol&) { return ir::Size(0); }).constant());
}

class EffortCounter {
 public:
  explicit EffortCounter(const ir::Graph& graph) : graph_(graph), needed_(graph.definitions.size()) {
    for (const ir::Value result : graph.results) need(result, elements(result));
    for (const ir::Node& node : graph.nodes | std::views::reverse) {
      effort_.flops += flops_of(node);
      for (std::size_t i = 0; i < node.operands.size(); ++i) need(node.operands[i], read_by(node, i));
    }
    for (const ir::Value parameter : graph.parameters) move(parameter, needed_[parameter.id]);
    for (const ir::Value result : graph.results) {
      const ir::Node* node = graph.producer(result);
      move(result, elements(node != nullptr && is_in_place(*node) ? node->operands.back() : result));
    }
  }

  [[nodiscard]] Effort effort() const { return effort_; }

 private:
  [[nodiscard]] double elements(ir::Value value) const {
    return at_first_step(graph_.type(value).elements());
  }
  void need(ir::Value value, double count) {
    needed_[value.id] = std::min(needed_[value.id] + count, elements(value));
  }
  void move(ir::Value value, double count) {
    effort_.bytes += count * static_cast<double>(ir::byte_width(graph_.type(value).dtype));
  }

  [[nodiscard]] bool is_in_place(const ir::Node& node) const {
    return node.kind() == ir::OpKind::move && donated_to(graph_, node.operands.front());
  }

  [[nodiscard]] double read_by(const ir::Node& node, std::size_t operand) const {
    if (is_in_place(node))
      return operand == 0 && node.op() == ir::Op::update_slice ? 0 : elements(node.operands.back());
    const bool by_element = node.kind() == ir::OpKind::elementwise || node.kind() == ir::OpKind::view ||
                            node.kind() == ir::OpKind::move || node.kind() == ir::OpKind::placement;
    return by_element ? needed_[node.result().id] : elements(node.operands[operand]);
  }

  [[nodiscard]] double flops_of(const ir::Node& node) const {
    if (node.op() == ir::Op::external) return effort_of(ir::definition_of(graph_, node)).flops;
    if (!node.operation.regions.empty()) return flops_of_regions(node.operation);
    if (!ir::is_float(graph_.type(node.result()).dtype)) return 0;
    const double results = needed_[node.result().id];
    switch (node.op()) {
      case ir::Op::copy:
      case ir::Op::cast:
      case ir::Op::where:
        return 0;
      case ir::Op::fma:
        return 2 * results;
      case ir::Op::matmul:
      case ir::Op::tiled_matmul:
      case ir::Op::conv:
      case ir::Op::tiled_conv:
        return 2 * results * at_first_step(terms_of_sum(graph_, node));
      default:
        if (node.kind() == ir::OpKind::reduction) return elements(node.operands.front());
        return node.kind() == ir::OpKind::elementwise ? results : 0;
    }
  }

  static double flops_of_regions(const ir::Operation& operation) {
    double runs = std::numeric_limits<double>::quiet_NaN();
    if (operation.op == ir::Op::scan) runs = at_first_step(operation.steps());
    if (operation.op == ir::Op::map) {
      runs = 1;
      for (const auto& axis : ir::MapLayout::of(operation).axes)
        runs *= at_first_step(axis.extent) / std::max(at_first_step(ir::min(axis.block, axis.extent)), 1.0);
    }
    return runs * effort_of(*operation.regions.front()).flops;
  }

  const ir::Graph& graph_;
  std::vector<double> needed_;  // By value: how many of its elements the results depend on.
  Effort effort_;
};

}  // namespace

Effort effort_of(const ir::Graph& graph) { return EffortCounter(graph).effort(); }

}  // namespace weft::jit

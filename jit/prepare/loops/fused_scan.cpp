#include "jit/prepare/loops/fused_scan.h"

#include <algorithm>

#include "ir/associative.h"
#include "ir/axes.h"
#include "ir/region_edit.h"
#include "ir/views.h"

namespace weft::jit {
namespace {

using ir::Value;

// Whether the first step can run `combine` too, and drop its results. It must raise nothing for totals that
// do not exist. And it must be elementwise, or the choice would tie together axes that a plain scan has
// independent, as it has the rows of a product of matrices.
bool may_run_in_vain(const ir::Graph& combine) {
  return std::ranges::all_of(combine.nodes, [&](const ir::Node& node) {
    const bool is_per_element = node.kind() == ir::OpKind::elementwise || node.kind() == ir::OpKind::source ||
                                node.op() == ir::Op::broadcast_to || node.op() == ir::Op::reshape;
    return is_per_element && !ir::may_fail(combine, node);
  });
}

class ScanFuser {
 public:
  ScanFuser(const ir::Graph& graph, const ir::Node& scan, const std::map<Value, Value>& taken)
      : graph_(graph),
        scan_(scan),
        axes_(ir::AssociativeLayout::of(scan.operation).axes),
        uses_(graph.use_counts()) {
    std::vector<Sequence> leaves;
    leaves.reserve(axes_.size());
    for (std::size_t i = 0; i < axes_.size(); ++i) leaves.push_back({scan.operands[i], axes_[i]});
    producers_ = producers_of(graph, uses_, leaves, [&](Value value) { return taken.contains(value); });
    find_consumers();
    absorb_reversals();
  }

  FusedScan finish(const ir::Graph& combine, ir::Guards& guards) && {
    fused_.opens_alone = !may_run_in_vain(combine);
    fused_.opening_step = build_step(combine, true, guards).body;
    SlicedStep next = build_step(combine, false, guards);
    fused_.next_step = std::move(next.body);
    fused_.inputs = std::move(next.inputs);
    fused_.captures = std::move(next.captures);
    return std::move(fused_);
  }

 private:
  // What it reads is the same whether it `opens` or not.
  [[nodiscard]] SlicedStep build_step(const ir::Graph& combine, bool opens, ir::Guards& guards) const {
    StepBuilder step(graph_, guards);
    ir::Builder& body = step.body();
    const std::size_t leaves = axes_.size();
    ir::Values arguments(2 * leaves);
    for (const Value operand : std::span(scan_.operands).subspan(leaves))
      arguments.push_back(step.capture(operand));
    for (const Sequence& producer : producers_) step.compute(producer);
    for (std::size_t i = 0; i < leaves; ++i) {
      arguments[leaves + i] = step.slice_of({scan_.operands[i], axes_[i]});
      arguments[i] = step.parameter(body.type(arguments[leaves + i]));
    }
    const auto right = std::span(arguments).subspan(leaves, leaves);
    ir::Values results = opens && fused_.opens_alone ? ir::Values(right.begin(), right.end())
                                                     : ir::replay(body, combine, arguments);
    if (opens) {
      const Value position = step.parameter({i64});
      const Value is_first = body.apply(ir::Op::equal, {position, body.constant(0, i64)});
      for (std::size_t i = 0; !fused_.opens_alone && i < leaves; ++i)
        results[i] = body.apply(ir::Op::where, {is_first, right[i], results[i]});
    }
    for (std::size_t i = 0; i < leaves; ++i) step.define({scan_.results[i], axes_[i]}, results[i]);
    for (const Sequence& consumer : consumers_) consume(step, consumer);
    for (const Sequence& output : fused_.outputs) results.push_back(step.slice_of(output));
    return std::move(step).finish(std::move(results));
  }

  void consume(StepBuilder& step, const Sequence& result) const {
    const ir::Node& node = *graph_.producer(result.value);
    if (node.kind() == ir::OpKind::elementwise) return step.compute(result);
    const Sequence operand{node.operands.front(), scanned_.at(node.operands.front())};
    if (ir::is_reversal(node, operand.axis)) return step.define(result, step.slice_of(operand));
    ir::Operation reduction = node.operation;
    for (std::int64_t& axis : reduction.ints) axis -= axis > operand.axis ? 1 : 0;
    step.body().set_origin(reduction.origin);
    step.define(result, step.body().apply(std::move(reduction), {step.slice_of(operand)}));
  }

  [[nodiscard]] int position() const { return graph_.definitions[scan_.result().id].node; }

  // The axis of the steps in the result of `node`, if it can follow the scan and leaves no more to store.
  [[nodiscard]] std::optional<int> follows(const ir::Node& node) const {
    const auto replaced = std::ranges::find_if(node.operands, [&](Value operand) {
      return scanned_.contains(operand) && std::ranges::count(node.operands, operand) == uses_[operand.id];
    });
    if (replaced == node.operands.end()) return std::nullopt;
    const int axis = scanned_.at(*replaced);
    if (node.kind() == ir::OpKind::reduction) return ir::result_axis(graph_, node, 0, axis);
    const Sequence result{node.result(), axis};
    const auto is_at_hand = [&](Value operand) {
      if (scanned_.contains(operand)) return scanned_.at(operand) == aligned_axis(graph_, result, operand);
      return is_number(graph_, operand) || graph_.definitions[operand.id].node < position();
    };
    const bool fits = graph_.type(result.value).shape == graph_.type(*replaced).shape &&
                      is_worth_slicing(graph_, result) && std::ranges::all_of(node.operands, is_at_hand);
    return fits ? std::optional(axis) : std::nullopt;
  }

  void find_consumers() {
    for (std::size_t i = 0; i < axes_.size(); ++i) scanned_[scan_.results[i]] = axes_[i];
    std::vector<int> uses_left = uses_;
    for (const ir::Node& node : std::span(graph_.nodes).subspan(position() + 1)) {
      const std::optional<int> axis = follows(node);
      if (!axis) continue;
      add_consumer({node.result(), *axis});
      for (const Value operand : node.operands) --uses_left[operand.id];
    }
    for (const auto& [value, axis] : scanned_) {
      if (uses_left[value.id] > 0) fused_.outputs.push_back({value, axis});
    }
  }

  void add_consumer(const Sequence& result) {
    consumers_.push_back(result);
    scanned_[result.value] = result.axis;
    fused_.absorbed.push_back(result.value);
  }

  void absorb_reversals() {
    std::vector<Sequence> reversals;
    for (const Sequence& output : fused_.outputs) {
      const auto reversal = std::ranges::find_if(graph_.nodes, [&](const ir::Node& node) {
        return ir::is_reversal(node, output.axis) && node.operands.front() == output.value;
      });
      if (reversal == graph_.nodes.end() || uses_[output.value.id] != 1) return;
      reversals.push_back({reversal->result(), output.axis});
    }
    for (const Sequence& reversal : reversals) add_consumer(reversal);
    fused_.outputs = std::move(reversals);
    fused_.flipped = true;
  }

  const ir::Graph& graph_;
  const ir::Node& scan_;
  std::vector<int> axes_;
  std::vector<int> uses_;
  std::vector<Sequence> producers_;  // Each after those that it reads.
  std::vector<Sequence> consumers_;  // Likewise.
  std::map<Value, int> scanned_;     // The results of the scan and its consumers, with their axes.
  FusedScan fused_;
};

}  // namespace

FusedScan fuse_scan(const ir::Graph& graph, const ir::Node& scan, const ir::Graph& combine,
                    const std::map<Value, Value>& taken, ir::Guards& guards) {
  return ScanFuser(graph, scan, taken).finish(combine, guards);
}

}  // namespace weft::jit

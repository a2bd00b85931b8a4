#include "jit/prepare/fused_scan.h"

#include <algorithm>
#include <ranges>

#include "ir/associative.h"
#include "ir/index.h"

namespace weft::jit {
namespace {

using ir::Value;
using Sequence = FusedScan::Sequence;

// In elements. On a narrower slice, a dear op is better off running over all steps at once, in full lanes.
constexpr double narrowest_fused_slice = 16;
constexpr int cheap_cost = 2;

class ScanFuser {
 public:
  ScanFuser(const ir::Graph& graph, const ir::Node& scan, const std::map<Value, Value>& taken)
      : graph_(graph),
        scan_(scan),
        axes_(ir::AssociativeLayout::of(scan.operation).axes),
        uses_(graph.use_counts()) {
    find_producers(taken);
    find_consumers();
    absorb_flips();
  }

  FusedScan finish(const ir::Graph& combine, ir::Guards& guards) && {
    fused_.first_step = Step(*this, guards).build(nullptr);
    fused_.next_step = Step(*this, guards).build(&combine);
    return std::move(fused_);
  }

 private:
  // Builds one step, and lists what it reads. That is the same for the first step as for the others.
  class Step {
   public:
    Step(ScanFuser& fuser, ir::Guards& guards)
        : fuser_(fuser), graph_(fuser.graph_), fused_(fuser.fused_), body_(guards) {
      fused_.inputs.clear();
      fused_.captures.clear();
    }

    // The first step has no combine.
    ir::Graph build(const ir::Graph* combine) && {
      const ir::Node& scan = fuser_.scan_;
      const std::vector<int>& axes = fuser_.axes_;
      ir::Values captured;
      for (const Value operand : std::span(scan.operands).subspan(axes.size()))
        captured.push_back(capture(operand));
      for (const Sequence& producer : fuser_.producers_ | std::views::reverse) apply_to_slices(producer);
      ir::Values parameters;
      ir::Values results;
      for (std::size_t i = 0; i < axes.size(); ++i) {
        results.push_back(slice_of({scan.operands[i], axes[i]}));
        parameters.push_back(body_.parameter(body_.type(results.back())));
      }
      if (combine != nullptr) {
        results.insert(results.begin(), parameters.begin(), parameters.end());
        results.insert(results.end(), captured.begin(), captured.end());
        results = ir::replay(body_, *combine, results);
      }
      for (std::size_t i = 0; i < axes.size(); ++i) slices_[{scan.results[i], axes[i]}] = results[i];
      for (const Sequence& consumer : fuser_.consumers_) apply_to_slices(consumer);
      for (const Sequence& output : fused_.outputs) results.push_back(slices_.at(output));

      parameters.insert(parameters.end(), inputs_.begin(), inputs_.end());
      parameters.insert(parameters.end(), captures_.begin(), captures_.end());
      ir::Graph step = std::move(body_).finish(std::move(results));
      step.parameters = std::move(parameters);
      return step;
    }

   private:
    Value capture(Value value) {
      fused_.captures.push_back(value);
      return captures_.emplace_back(body_.parameter(graph_.type(value)));
    }

    Value slice_of(const Sequence& sequence) {
      if (!slices_.contains(sequence)) {
        fused_.inputs.push_back(sequence);
        slices_[sequence] = inputs_.emplace_back(body_.parameter(fuser_.slice_type(sequence)));
      }
      return slices_[sequence];
    }

    // An operand of the elementwise op that makes `result`, which is broadcast along the steps.
    Value steady(const Sequence& result, Value operand) {
      if (fuser_.is_number(operand)) return body_.apply(graph_.producer(operand)->operation, {});
      const int axis = fuser_.aligned_axis(result, operand);
      const Value whole = capture(operand);
      return axis < 0 ? whole : body_.reshape(whole, fuser_.slice_type({operand, axis}).shape);
    }

    void apply_to_slices(const Sequence& result) {
      const ir::Node& node = *graph_.producer(result.value);
      body_.set_origin(node.operation.origin);
      ir::Operation operation = node.operation;
      ir::Values operands;
      if (node.kind() == ir::OpKind::elementwise) {
        for (const Value operand : node.operands) {
          const auto sequence = fuser_.stepping(result, operand);
          operands.push_back(sequence ? slice_of(*sequence) : steady(result, operand));
        }
      } else {
        const Sequence operand{node.operands.front(), fuser_.scanned_.at(node.operands.front())};
        operands.push_back(slices_.at(operand));
        for (std::int64_t& axis : operation.ints) axis -= axis > operand.axis ? 1 : 0;
        if (node.op() == ir::Op::flip) operation = {.op = ir::Op::copy};  // Of the steps alone.
      }
      slices_[result] = body_.apply(std::move(operation), std::move(operands));
    }

    const ScanFuser& fuser_;
    const ir::Graph& graph_;
    FusedScan& fused_;
    ir::Builder body_;
    std::map<Sequence, Value> slices_;
    ir::Values inputs_;
    ir::Values captures_;
  };

  [[nodiscard]] ir::Type slice_type(const Sequence& sequence) const {
    return ir::slice_type(graph_.type(sequence.value), sequence.axis);
  }

  [[nodiscard]] int position() const { return graph_.definitions[scan_.result().id].node; }

  [[nodiscard]] bool is_number(Value value) const {
    const ir::Node* node = graph_.producer(value);
    return node != nullptr && node->op() == ir::Op::full && graph_.type(value).rank() == 0;
  }

  // The axis of `operand` that broadcasting pairs with the steps of `result`; negative if it has none.
  [[nodiscard]] int aligned_axis(const Sequence& result, Value operand) const {
    return result.axis - graph_.type(result.value).rank() + graph_.type(operand).rank();
  }

  // An operand of the elementwise op that makes `result`, unless it is broadcast along the steps.
  [[nodiscard]] std::optional<Sequence> stepping(const Sequence& result, Value operand) const {
    const int axis = aligned_axis(result, operand);
    if (axis < 0 || graph_.type(operand).shape[axis] != graph_.type(result.value).shape[result.axis])
      return std::nullopt;
    return Sequence{operand, axis};
  }

  [[nodiscard]] bool is_worth_fusing(const Sequence& result) const {
    const ir::Node* node = graph_.producer(result.value);
    return node != nullptr && node->kind() == ir::OpKind::elementwise &&
           (ir::info(node->op()).cost <= cheap_cost ||
            ir::nominal(slice_type(result).elements()) >= narrowest_fused_slice);
  }

  // From the scan backwards, so that the uses of a value are all counted when it is judged.
  void find_producers(const std::map<Value, Value>& taken) {
    std::map<Sequence, int, std::greater<>> uses;
    for (std::size_t i = 0; i < axes_.size(); ++i) ++uses[{scan_.operands[i], axes_[i]}];
    for (const auto& [sequence, count] : uses) {
      if (count < uses_[sequence.value.id] || taken.contains(sequence.value) || !is_worth_fusing(sequence))
        continue;
      producers_.push_back(sequence);
      for (const Value operand : graph_.producer(sequence.value)->operands) {
        if (const auto read = stepping(sequence, operand)) ++uses[*read];
      }
    }
  }

  // The axis of the steps in the result of `node`, if it can follow the scan and leaves no more to store.
  [[nodiscard]] std::optional<int> follows(const ir::Node& node) const {
    const auto replaced = std::ranges::find_if(node.operands, [&](Value operand) {
      return scanned_.contains(operand) && std::ranges::count(node.operands, operand) == uses_[operand.id];
    });
    if (replaced == node.operands.end()) return std::nullopt;
    const int axis = scanned_.at(*replaced);
    if (node.kind() == ir::OpKind::reduction) {
      const std::vector<std::int64_t>& removed = node.operation.ints;
      if (std::ranges::count(removed, axis) > 0) return std::nullopt;
      return axis - static_cast<int>(std::ranges::lower_bound(removed, axis) - removed.begin());
    }
    const Sequence result{node.result(), axis};
    const auto is_at_hand = [&](Value operand) {
      if (scanned_.contains(operand)) return scanned_.at(operand) == aligned_axis(result, operand);
      return is_number(operand) || graph_.definitions[operand.id].node < position();
    };
    const bool fits = graph_.type(result.value).shape == graph_.type(*replaced).shape &&
                      is_worth_fusing(result) && std::ranges::all_of(node.operands, is_at_hand);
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

  void absorb_flips() {
    std::vector<Sequence> flips;
    for (const Sequence& output : fused_.outputs) {
      const auto flip = std::ranges::find_if(graph_.nodes, [&](const ir::Node& node) {
        return node.op() == ir::Op::flip && node.operands.front() == output.value &&
               node.operation.axis() == output.axis;
      });
      if (flip == graph_.nodes.end() || uses_[output.value.id] != 1) return;
      flips.push_back({flip->result(), output.axis});
    }
    for (const Sequence& flip : flips) add_consumer(flip);
    fused_.outputs = std::move(flips);
    fused_.flipped = true;
  }

  const ir::Graph& graph_;
  const ir::Node& scan_;
  std::vector<int> axes_;
  std::vector<int> uses_;
  std::vector<Sequence> producers_;  // Each before those that it reads.
  std::vector<Sequence> consumers_;  // Each after those that it reads.
  std::map<Value, int> scanned_;     // The results of the scan and its consumers, with their axes.
  FusedScan fused_;
};

}  // namespace

FusedScan fuse_scan(const ir::Graph& graph, const ir::Node& scan, const ir::Graph& combine,
                    const std::map<Value, Value>& taken, ir::Guards& guards) {
  return ScanFuser(graph, scan, taken).finish(combine, guards);
}

}  // namespace weft::jit

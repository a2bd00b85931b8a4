#include "jit/prepare/loops/sliced_step.h"

#include <algorithm>

#include "ir/associative.h"
#include "ir/index.h"

namespace weft::jit {
namespace {

using ir::Value;

// In elements. On a narrower slice, a dear op is better off running over all steps at once, in full lanes.
constexpr double narrowest_dear_slice = 16;
constexpr int cheap_cost = 2;

// An operand of the elementwise op that makes `result`, unless it is broadcast along the steps.
std::optional<Sequence> stepping(const ir::Graph& graph, const Sequence& result, Value operand) {
  const int axis = aligned_axis(graph, result, operand);
  if (axis < 0 || graph.type(operand).shape[axis] != graph.type(result.value).shape[result.axis])
    return std::nullopt;
  return Sequence{operand, axis};
}

}  // namespace

bool is_number(const ir::Graph& graph, Value value) {
  const ir::Node* node = graph.producer(value);
  return node != nullptr && node->op() == ir::Op::full && graph.type(value).rank() == 0;
}

int aligned_axis(const ir::Graph& graph, const Sequence& result, Value operand) {
  return result.axis - graph.type(result.value).rank() + graph.type(operand).rank();
}

bool is_worth_slicing(const ir::Graph& graph, const Sequence& result) {
  const ir::Node* node = graph.producer(result.value);
  return node != nullptr && node->kind() == ir::OpKind::elementwise &&
         (ir::info(node->op()).cost <= cheap_cost ||
          ir::nominal(ir::slice_type(graph.type(result.value), result.axis).elements()) >=
              narrowest_dear_slice);
}

std::vector<Sequence> producers_of(const ir::Graph& graph, const std::vector<int>& uses,
                                   const std::vector<Sequence>& sequences,
                                   const std::function<bool(Value)>& is_taken) {
  // From the loop backwards, so that the uses of a value are all counted when it is judged.
  std::map<Sequence, int, std::greater<>> reads;
  for (const Sequence& sequence : sequences) ++reads[sequence];
  std::vector<Sequence> producers;
  for (const auto& [sequence, count] : reads) {
    if (count < uses[sequence.value.id] || !is_worth_slicing(graph, sequence) ||
        (is_taken && is_taken(sequence.value)))
      continue;
    producers.push_back(sequence);
    for (const Value operand : graph.producer(sequence.value)->operands) {
      if (const auto read = stepping(graph, sequence, operand)) ++reads[*read];
    }
  }
  std::ranges::reverse(producers);
  return producers;
}

Value StepBuilder::capture(Value value) {
  step_.captures.push_back(value);
  return captures_.emplace_back(body_.parameter(outer_.type(value)));
}

Value StepBuilder::slice_of(const Sequence& sequence) {
  if (!slices_.contains(sequence)) {
    step_.inputs.push_back(sequence);
    slices_[sequence] =
        inputs_.emplace_back(body_.parameter(ir::slice_type(outer_.type(sequence.value), sequence.axis)));
  }
  return slices_[sequence];
}

// An operand of the elementwise op that makes `result`, which is broadcast along the steps.
Value StepBuilder::steady(const Sequence& result, Value operand) {
  if (is_number(outer_, operand)) return body_.apply(outer_.producer(operand)->operation, {});
  const int axis = aligned_axis(outer_, result, operand);
  const Value whole = capture(operand);
  return axis < 0 ? whole : body_.reshape(whole, ir::slice_type(outer_.type(operand), axis).shape);
}

void StepBuilder::compute(const Sequence& result) {
  const ir::Node& node = *outer_.producer(result.value);
  body_.set_origin(node.operation.origin);
  ir::Values operands;
  for (const Value operand : node.operands) {
    const auto sequence = stepping(outer_, result, operand);
    operands.push_back(sequence ? slice_of(*sequence) : steady(result, operand));
  }
  define(result, body_.apply(node.operation, std::move(operands)));
}

SlicedStep StepBuilder::finish(ir::Values results) && {
  step_.body = std::move(body_).finish(std::move(results));
  step_.body.parameters = std::move(own_);
  for (const ir::Values* more : {&inputs_, &captures_})
    step_.body.parameters.insert(step_.body.parameters.end(), more->begin(), more->end());
  return std::move(step_);
}

}  // namespace weft::jit

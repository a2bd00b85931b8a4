// Turns a body over trees, along any axis, into one Op::scan over tensors along axis 0.
#include <weft/scan.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "lazy/record.h"
#include "lazy/tracing/agreement.h"
#include "lazy/tracing/tape.h"
#include "lazy/tree.h"

namespace weft::lazy {
namespace {

using detail::FlatTree;
using detail::Leaves;
using detail::ScanResult;

Tensor move_axis(const Tensor& tensor, int from, int to) {
  if (from == to) return tensor;
  std::vector<std::int64_t> order(type_of(tensor).rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return record({.op = ir::Op::transpose, .ints = std::move(order)}, {tensor});
}

bool has_axis(int rank, int axis) { return axis >= -rank && axis < rank; }

// The tensors of `xs`, with `axis` first.
Tensors sequences_of(const FlatTree& xs, int axis) {
  Tensors sequences;
  std::size_t first = 0;
  for_each_tensor(xs.leaves, [&](const Tensor& x, std::size_t position) {
    const ir::Type& type = usable_node(x)->type;
    if (!has_axis(type.rank(), axis)) {
      ir::fail<ShapeError>("{} is {}, which has no axis {} to go along", leaf_path(xs, position, "xs"),
                           ir::describe(type), axis);
    }
    if (sequences.empty()) first = position;
    sequences.push_back(move_axis(x, normalize_axis(axis, type.rank()), 0));
    const ir::Size& expected = type_of(sequences.front()).shape.front();
    const ir::Size& steps = type_of(sequences.back()).shape.front();
    if (!guards().equal(steps, expected)) {
      ir::fail<ShapeError>("{} has {} steps but {}, which is {}, has {}", leaf_path(xs, first, "xs"),
                           expected.value(), leaf_path(xs, position, "xs"), ir::describe(type),
                           steps.value());
    }
  });
  if (sequences.empty())
    ir::fail<ValueError>("xs holds no tensor to count the steps by; arange(n) makes n steps");
  return sequences;
}

void check_outputs(const FlatTree& outputs, int axis) {
  reject_unusable_tensors(outputs, "y");
  for_each_tensor(outputs.leaves, [&](const Tensor& y, std::size_t position) {
    if (has_axis(type_of(y).rank() + 1, axis)) return;
    ir::fail<ShapeError>("{} is {}, which cannot be stacked along axis {}", leaf_path(outputs, position, "y"),
                         ir::describe(type_of(y)), axis);
  });
}

// One call of scan or fold. The user's body runs between the phases, so each opens a CallSite of its own.
class Loop {
 public:
  Loop(std::string_view op, const FlatTree& init, const FlatTree& xs, ScanOptions options, SourceLine line)
      : op_(op), line_(line), options_(options), carry_(init), xs_(xs) {
    const ir::CallSite site(op_, line_);
    reject_unusable_tensors(init, "carry");
    reject_unusable_tensors(xs, "xs");
    sequences_ = sequences_of(xs, options.axis);
  }

  [[nodiscard]] ScanResult run(const detail::ScanBody& body) {
    ScanResult step;
    Trace::Closure closure = carry_.settle(op_, line_, [&] { return trace(body, step); });
    const ir::CallSite site(op_, line_);
    Tensors operands = tensors_of(carry_.tree().leaves);
    const ir::LoopLayout layout{static_cast<int>(operands.size()), static_cast<int>(sequences_.size()),
                                options_.reverse, options_.checkpoint};
    operands.append(sequences_);
    operands.append(closure.captures);
    const std::array<ir::Size, 4> options{layout.carries, layout.sequences, layout.reverse ? 1 : 0,
                                          layout.checkpoint ? 1 : 0};
    const Tensors results = record_once(options, operands, [&](std::span<const Tensor> all) {
      return record_all(layout.operation(type_of(sequences_.front()).shape.front(), closure.take()), all);
    });

    const Tensor* next = results.begin();
    for_each_tensor(step.carry.leaves, [&](Tensor& carry, std::size_t) { carry = *next++; });
    for_each_tensor(step.outputs.leaves, [&](Tensor& y, std::size_t) {
      const Tensor& stacked = *next++;
      y = move_axis(stacked, 0, normalize_axis(options_.axis, type_of(stacked).rank()));
    });
    return step;
  }

 private:
  // Nothing if the carry has to change its types first.
  std::optional<Trace::Closure> trace(const detail::ScanBody& body, ScanResult& step) {
    Trace trace(op_, line_);
    const Leaves carry = trace.add_placeholders(carry_.tree().leaves);
    Leaves element = xs_.leaves;
    const Tensor* sequence = sequences_.begin();
    for_each_tensor(element, [&](Tensor& leaf, std::size_t) {
      leaf = trace.add_placeholder(*sequence, std::span(type_of(*sequence).shape).subspan(1));
      ++sequence;
    });

    step = body(carry, element);

    const ir::CallSite site(op_, line_);
    if (!carry_.keeps_types(step.carry)) return std::nullopt;
    check_carry(carry_.tree(), step.carry);
    check_outputs(step.outputs, options_.axis);
    Tensors results = tensors_of(step.carry.leaves);
    append_tensors(results, step.outputs.leaves);
    return trace.close(results);
  }

  std::string_view op_;
  SourceLine line_;
  ScanOptions options_;
  Carry carry_;
  const FlatTree& xs_;
  Tensors sequences_;
};

}  // namespace
}  // namespace weft::lazy

namespace weft::detail {

ScanResult record_scan(std::string_view op, const ScanBody& body, const FlatTree& init, const FlatTree& xs,
                       ScanOptions options, SourceLine line) {
  return lazy::Loop(op, init, xs, options, line).run(body);
}

}  // namespace weft::detail

// A user's rule for a gradient may do anything with its cotangents, such as clip them. Inside one that is not
// linear a dead element need not be 0, so masks only follow it to the results, and apply there.
#include <algorithm>
#include <numeric>

#include "ir/scatter.h"
#include "ir/transforms/activity.h"
#include "ir/transforms/cotangents.h"
#include "ir/transforms/live.h"
#include "ir/transforms/live/masks.h"

namespace weft::ir::autodiff {
namespace {

// Whether `node` is a linear function of its `linear` operands.
bool is_linear(const Graph& graph, const Node& node, const Mask& linear) {
  const auto adds_nothing_else = [&] {
    for (std::size_t i = 0; i < linear.size(); ++i) {
      const Value operand = node.operands[i];
      if (!linear[i] && is_inexact(graph.type(operand).dtype) && !is_zeros(graph, operand)) return false;
    }
    return true;
  };
  switch (node.op()) {
    case Op::mul:
    case Op::matmul:
    case Op::conv:
      return linear[0] != linear[1];
    case Op::div:
      return !linear[1];
    case Op::expm_frechet:
    case Op::solve:
    case Op::solve_triangular:
    case Op::tridiagonal_solve:
      return !linear[0];
    case Op::cast:
      return is_inexact(node.operation.dtype);
    case Op::scatter_reduce: {
      const ScatterLayout layout = ScatterLayout::of(node.operation);
      return layout.combine == Combine::sum && layout.include_self && adds_nothing_else();
    }
    case Op::copy:
    case Op::neg:
    case Op::real:
    case Op::imag:
    case Op::conj:
    case Op::make_complex:
    case Op::add:
    case Op::sub:
    case Op::where:
    case Op::reduce_sum:
    case Op::fft:
      return adds_nothing_else();
    default:
      return (node.kind() == OpKind::view || node.kind() == OpKind::move) && node.op() != Op::scatter &&
             adds_nothing_else();
  }
}

// With `trusts`, an op that is neither elementwise nor a reduction is taken to be linear.
bool is_linear(const Graph& rule, std::size_t cotangents, bool trusts) {
  Mask linear(rule.definitions.size());
  for (const Value cotangent : std::span(rule.parameters).first(cotangents))
    linear[cotangent.id] = !trusts || is_inexact(rule.type(cotangent).dtype);
  for (const Node& node : rule.nodes) {
    const Mask operands = items_of(node.operands, linear);
    if (std::ranges::count(operands, true) == 0) continue;
    const bool is_trusted = trusts && node.kind() != OpKind::elementwise && node.kind() != OpKind::reduction;
    if (!is_trusted && !is_linear(rule, node, operands)) return false;
    for (const Value result : node.results) linear[result.id] = is_inexact(rule.type(result).dtype);
  }
  return std::ranges::all_of(rule.results, [&](Value result) {
    return linear[result.id] || is_zeros(rule, result) || (trusts && !is_inexact(rule.type(result).dtype));
  });
}

// The union of the masks of the linear `operands`, for a result of `rank`. Unless it takes them `by_element`,
// each of its elements depends on all of theirs.
Expr any_operand(Builder& builder, const TrackedValues& operands, int rank, bool by_element) {
  Expr live = flags(builder, false, Shape(rank, 1));
  for (const Tracked& operand : operands) {
    if (!operand.linear) continue;
    AxisList axes(by_element ? 0 : operand.value.rank());
    std::iota(axes.begin(), axes.end(), 0);
    const Expr own = any_along(operand.live, axes);
    live = either(live, by_element ? aligned(own, rank) : reshape(own, Shape(rank, 1)));
  }
  return live;
}

}  // namespace

Exprs add_rule(Builder& builder, const std::shared_ptr<const Graph>& rule, const Exprs& arguments,
               std::size_t cotangents) {
  return !rule->has_effects && is_linear(*rule, cotangents, false)
             ? exprs_of(builder, replay(builder, *rule, values_of(arguments)))
             : add_node(builder, {.op = Op::call, .regions = {rule}}, arguments);
}

bool is_plainly_nonlinear(const Graph& rule, std::size_t seeds) { return !is_linear(rule, seeds, true); }

TrackedValues add_nonlinear_rule(Builder& builder, const Graph& rule, const TrackedValues& arguments) {
  TrackedValues results = propagate(rule, arguments, [&](const Node& node, const TrackedValues& operands) {
    Exprs values;
    for (const Tracked& operand : operands) values.push_back(operand.value);
    builder.set_origin(node.operation.origin);
    const bool moves = node.kind() == OpKind::view || node.kind() == OpKind::reduction;
    const bool by_element = info(node.op()).axes.kind == AxisRule::Kind::pointwise;
    TrackedValues made;
    for (const Expr value : add_node(builder, node.operation, values)) {
      Tracked& result = made.emplace_back(Tracked{value, std::ranges::any_of(operands, &Tracked::linear)});
      if (!result.linear) continue;
      result.live = moves ? moved_mask(node.operation, operands.front(), value.shape())
                          : any_operand(builder, operands, value.rank(), by_element);
    }
    return made;
  });
  for (Tracked& result : results)
    result =
        masked(result.value,
               result.linear ? result.live : any_operand(builder, arguments, result.value.rank(), false));
  return results;
}

}  // namespace weft::ir::autodiff

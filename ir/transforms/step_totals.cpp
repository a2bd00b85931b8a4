#include <algorithm>

#include "ir/axes.h"
#include "ir/index.h"
#include "ir/size/swelling.h"
#include "ir/transforms/cotangents.h"
#include "ir/transforms/step.h"

namespace weft::ir::autodiff {
namespace {

// The total of a smaller product stays in registers.
constexpr double least_deferred_elements = 17 * 17;
// A sum leaves the loop if its operand is more than a few numbers, and not far larger than the loop's state.
constexpr double least_deferred_terms = 17;
constexpr double most_deferred_growth = 8;
constexpr double least_wide_side = 128;
constexpr std::int64_t longest_wide_block = 2048;

bool only_rearranges(const Node* node) {
  return node != nullptr && (node->op() == Op::reshape || node->op() == Op::transpose);
}

// A matmul adds its terms in its own type, so its error grows with their number. This one is a sum, which is
// carried in f64, of the products of blocks. Those of a wide matrix are long, or storing them would cost more
// than computing them.
Expr matmul_in_blocks(Expr a, Expr b) {
  const Size depth = a.extent(-1);
  const double side = std::min(asymptotic(a.extent(-2)), asymptotic(b.extent(-1)));
  const std::int64_t longest = side < least_wide_side ? most_narrow_terms : longest_wide_block;
  if (real_type(a.dtype()) == f64 || provably_at_most(depth, longest)) return matmul(a, b);
  std::int64_t length = longest;
  for (std::int64_t shorter = longest / 2; shorter <= longest; ++shorter) {
    if (floor_mod(depth, shorter) == 0) length = shorter;  // It leaves no rest.
  }
  const int rank = std::max(a.rank(), b.rank());
  const int axis = rank - 2;
  const Expr left = with_rank(widened(matrix_transpose(a)), rank);
  const Expr right = with_rank(widened(b), rank);
  const Size blocks = floor_div(depth, length);
  const Size whole = blocks * length;
  const auto product_of = [&](const auto& cut) {
    const Expr rows = matrix_transpose(cut(left));
    return matmul(rows, cut(right));
  };
  Expr total = sum(
      product_of([&](Expr x) { return split_axis(slice(x, axis, 0, whole), axis, blocks, length); }), {axis});
  if (whole != depth)
    total = total + product_of([&](Expr x) { return slice(x, axis, whole, depth - whole); });
  return cast(total, a.dtype());
}

}  // namespace

StepTotals::StepTotals(const Step& step, const Values& terms)
    : graph_(step.graph), gains_(graph_.definitions.size()) {
  for (const Value parameter : graph_.parameters) {
    if (step.phase(parameter) != Phase::before)
      largest_parameter_ = std::max(largest_parameter_, asymptotic(graph_.type(parameter).elements()));
  }
  for (const Node& node : graph_.nodes) {
    bool gains = is_deferred_product(step, node) || is_sparse(graph_, node.result());
    if (commutes_with_sum(node)) {
      gains = std::ranges::any_of(node.operands, [&](Value operand) { return gains_[operand.id]; }) ||
              (node.op() == Op::reduce_sum &&
               asymptotic(graph_.type(node.operands.front()).elements()) >= least_deferred_terms);
    }
    gains_[node.result().id] = gains;
  }
  for (const Value term : terms) plan(term);
}

// Its operands get stacked. So none may be the same in every step, or cover many steps of an inner scan
// already, or be far larger than the rest of the product, as attention's scores are. Constant weights may
// meet only a few symbolic rows in a step, so they always wait.
bool StepTotals::is_deferred_product(const Step& step, const Node& node) const {
  if (node.op() != Op::matmul) return false;
  const auto is_swollen = [&](Value operand) {
    const Size size = graph_.type(operand).elements();
    const Size total = graph_.type(node.result()).elements();
    const Size other = graph_.type(node.operands[operand == node.operands[0] ? 1 : 0]).elements();
    return (size.is_constant() || !total.is_constant()) &&
           is_worth_recomputing(size, std::min(swelling(size, total), swelling(size, other)));
  };
  const auto is_stackable = [&](Value operand) {
    const Node* maker = graph_.producer(beneath_views(operand));
    return step.phase(operand) != Phase::before &&
           (maker == nullptr || (maker->op() != Op::scan && !is_swollen(operand)));
  };
  return asymptotic(product(std::span(graph_.type(node.result()).shape).last(2))) >=
             least_deferred_elements &&
         std::ranges::all_of(node.operands, is_stackable);
}

bool StepTotals::commutes_with_sum(const Node& node) const {
  switch (node.op()) {
    case Op::reduce_sum:
      return asymptotic(graph_.type(node.operands.front()).elements()) <=
             most_deferred_growth * largest_parameter_;
    case Op::cast:
      return is_inexact(graph_.type(node.operands.front()).dtype) && is_inexact(node.operation.dtype);
    case Op::add:
    case Op::sub:
    case Op::neg:
    case Op::concatenate:
      return true;
    default:
      return node.kind() == OpKind::view;
  }
}

Value StepTotals::beneath_views(Value value) const {
  while (only_rearranges(graph_.producer(value))) value = graph_.producer(value)->operands.front();
  return value;
}

void StepTotals::plan(Value term) {
  const Node* node = graph_.producer(term);
  const Way way = is_zeros(graph_, term)                        ? Way::zero
                  : !gains_[term.id] || is_sparse(graph_, term) ? Way::accumulate
                  : node->op() == Op::matmul                    ? Way::product
                                                                : Way::distribute;
  if (!ways_.emplace(term, way).second || way == Way::zero) return;
  if (way == Way::accumulate) {
    accumulated_.insert(term);
    return;
  }
  for (const Value operand : node->operands) {
    if (way == Way::product) {
      stacked_.insert(beneath_views(operand));
    } else {
      plan(operand);
    }
  }
}

Expr StepTotals::stack_of(Value value, const std::map<Value, Expr>& stacks) const {
  const Node* view = graph_.producer(value);
  if (!only_rearranges(view)) return stacks.at(value);
  const Expr stack = stack_of(view->operands.front(), stacks);
  return op(with_leading_axis(view->operation, stack.extent(0)), {stack});
}

Expr StepTotals::total(Builder& builder, Value term, std::map<Value, Expr>& sums,
                       const std::map<Value, Expr>& stacks) const {
  if (const auto known = sums.find(term); known != sums.end()) return known->second;
  const Node& node = *graph_.producer(term);
  const Type& type = graph_.type(term);
  const bool is_product = ways_.at(term) == Way::product;
  Exprs operands;
  for (const Value operand : node.operands) {
    if (!is_product) {
      operands.push_back(total(builder, operand, sums, stacks));
      continue;
    }
    // The steps become a batch axis in front of all others.
    const Expr stack = stack_of(operand, stacks);
    Shape shape = stack.shape();
    shape.insert(shape.begin() + 1, type.rank() + 1 - stack.rank(), 1);
    operands.push_back(reshape(stack, std::move(shape)));
  }
  return sums[term] = is_product ? matmul_summed_to(operands[0], operands[1], type.shape, matmul_in_blocks)
                                 : add_node(builder, node.operation, operands).front();
}

}  // namespace weft::ir::autodiff

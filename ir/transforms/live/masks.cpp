#include "ir/transforms/live/masks.h"

#include <algorithm>

#include "ir/index.h"
#include "ir/scatter.h"
#include "ir/transforms/cotangents.h"

namespace weft::ir::autodiff {
namespace {

bool is_false(Expr mask) {
  const Graph& graph = mask.builder().graph();
  return is_zeros(graph, through_reshapes(graph, mask.value()));
}

bool negates(Expr a, Expr b) {
  const Node* maker = a.producer();
  return maker != nullptr && maker->op() == Op::bit_not && maker->operands.front() == b.value();
}

// Whether `mask` is surely true somewhere in each line along one of `axes`, as after a slice or a lookup. The
// mask then ends at a sum along that axis, such as the one in the gradient of a cross-entropy.
bool covers_lines(Expr mask, const AxisList& axes) {
  const Graph& graph = mask.builder().graph();
  const Node* maker = mask.producer();
  if (maker == nullptr || (maker->op() != Op::concatenate && maker->op() != Op::scatter)) return false;
  const int axis = maker->operation.axis();
  const auto fills_lines = [&](Value piece) {
    const Node* source = graph.producer(piece);
    Shape across = graph.type(piece).shape;
    const Size length = std::exchange(across[axis], mask.extent(axis));
    return source != nullptr && literal_of(source->operation) == Literal::from_int(1, bool_) &&
           provably_at_most(1, length) && across == mask.shape();
  };
  if (std::ranges::count(axes, axis) == 0) return false;
  if (maker->op() == Op::concatenate) return std::ranges::any_of(maker->operands, fills_lines);
  return ScatterLayout::of(maker->operation).combine == Combine::overwrite &&
         fills_lines(maker->operands.back());
}

}  // namespace

Tracked as_linear(const Tracked& x) {
  if (x.linear) return x;
  return {x.value.zeros(), true, flags(x.value.builder(), false, Shape(x.value.rank(), 1))};
}

Tracked masked(Expr value, Expr live) { return {live ? where(live, value, 0) : value, true, live}; }

Expr flags(Builder& builder, bool truth, const Shape& shape) {
  return {builder, builder.apply(make_full(Literal::from_int(truth ? 1 : 0, bool_), shape), {})};
}

Expr mask_of(const Tracked& x, const Shape& shape) {
  return x.live ? broadcast(x.live, shape) : flags(x.value.builder(), true, shape);
}

Expr both(Expr a, Expr b) {
  if (!a || !b) return a ? a : b;
  if (a.value() == b.value() || is_false(a)) return a;
  return is_false(b) ? b : a & b;
}

Expr either(Expr a, Expr b) {
  if (!a || !b || negates(a, b) || negates(b, a)) return {};
  if (a.value() == b.value() || is_false(b)) return a;
  return is_false(a) ? b : a | b;
}

Expr has_any(Builder& builder, const Size& count, int rank) {
  if (provably_at_most(1, count)) return {};
  return with_rank(less(0, flags(builder, true, {}).integer(count)), rank);
}

Expr any_along(Expr mask, const AxisList& axes) {
  AxisList varying = axes;
  std::erase_if(varying, [&](std::int64_t axis) { return !varies(mask, static_cast<int>(axis)); });
  if (varying.empty()) return mask;
  if (covers_lines(mask, varying)) return {};
  return reduce_keeping(Op::reduce_max, mask, varying);
}

Expr any_live(const Tracked& x, const AxisList& axes) {
  Size alike = 1;
  for (const std::int64_t axis : axes) {
    if (!varies(x.live, static_cast<int>(axis))) alike = alike * x.value.extent(axis);
  }
  const Expr any = any_along(x.live, axes);
  return both(any, has_any(x.value.builder(), alike, x.value.rank()));
}

}  // namespace weft::ir::autodiff

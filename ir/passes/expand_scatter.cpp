#include <numeric>

#include "ir/passes/expansions.h"
#include "ir/scatter.h"

namespace weft::ir::formula {
namespace {

// `index` with extent 1 along each axis that it was broadcast along, before or after any casts.
Expr unbroadcast(Expr index) {
  const Node* producer = index.producer();
  if (producer == nullptr || (producer->op() != Op::cast && producer->op() != Op::broadcast_to)) return index;
  const Expr source = with_rank(unbroadcast({index.builder(), producer->operands.front()}), index.rank());
  return source.shape() == index.shape() ? index : cast(source, index.dtype());
}

class ScatterExpansion {
 public:
  ScatterExpansion(const Operation& operation, const Exprs& operands)
      : layout_(ScatterLayout::of(operation)),
        is_composite_(operation.op == Op::scatter_reduce),
        self_(operands[0]),
        index_(unbroadcast(operands[1])),
        updates_(operands[2]) {}

  [[nodiscard]] Expr expand() const {
    const DType dtype = self_.dtype();
    const Expr start =
        layout_.include_self ? self_ : filled(identity(folding_op(layout_.combine), dtype), self_.shape());
    if (layout_.combine != Combine::mean) {
      // Like prod, a product of floats takes the range of f64.
      const DType wide =
          layout_.combine == Combine::prod && is_composite_ && is_inexact(dtype) ? double_type(dtype) : dtype;
      const Expr combined =
          cast(scatter(layout_.combine, cast(start, wide), index_, cast(updates_, wide)), dtype);
      return layout_.include_self ? combined : where(reached(), combined, self_);
    }

    // A narrow type may hold neither the total nor the count.
    const DType wide = is_inexact(dtype) ? double_type(dtype) : dtype == u64 ? u64 : i64;
    const Expr totals = scatter(Combine::sum, cast(start, wide), index_, cast(updates_, wide));
    const Expr counts = tally(Combine::sum, i64, layout_.include_self ? 1 : 0);
    const Expr divisors = cast(maximum(counts, 1), wide);
    const Expr means =
        real_type(dtype) == f64
            ? f64_means(start, totals, divisors)
            : cast(op(is_inexact(wide) ? Op::div : Op::floor_divide, {totals, divisors}), dtype);
    return layout_.include_self ? means : where(cast(counts, bool_), means, self_);
  }

 private:
  [[nodiscard]] Expr filled(Literal element, const Shape& shape) const {
    return add_node(self_.builder(), make_full(element, shape), {}).front();
  }

  [[nodiscard]] Expr scatter(Combine combine, Expr into, Expr index, Expr updates) const {
    const ScatterLayout layout{layout_.axis, combine, true,
                               layout_.any_order && combine != Combine::overwrite};
    return op(layout.operation(Op::scatter), {into, index, updates});
  }

  // A total may overflow where its mean fits. Only then are the terms added again, scaled down.
  [[nodiscard]] Expr f64_means(Expr start, Expr totals, Expr divisors) const {
    AxisList axes(self_.rank());
    std::iota(axes.begin(), axes.end(), 0);
    const Expr overflows = op({.op = Op::reduce_max, .ints = axes}, {~is_finite(totals)});
    const auto again = [&](const Exprs& x) {
      constexpr double scale = 0x1p-40;
      const Expr scaled = scatter(Combine::sum, x[1] * scale, x[2], x[3] * scale);
      return Exprs{where(is_finite(x[4]), x[4] / x[5], scaled / (x[5] * scale))};
    };
    const auto once = [](const Exprs& x) { return Exprs{x[4] / x[5]}; };
    return add_cond({overflows, start, index_, updates_, totals, divisors}, again, once).front();
  }

  // Scatters a 1 for each update into `initial`. Where rows move, one element stands for each.
  [[nodiscard]] Expr tally(Combine combine, DType dtype, std::int64_t initial) const {
    Shape ones = updates_.shape();
    Shape slots = self_.shape();
    for (int axis = 0; axis < self_.rank(); ++axis) {
      if (axis != layout_.axis && index_.extent(axis) == 1) ones[axis] = slots[axis] = 1;
    }
    const Expr into = filled(Literal::from_int(initial, dtype), slots);
    Expr counts = scatter(combine, into, index_, into.filled(1, ones));
    for (int axis = 0; axis < self_.rank(); ++axis) {
      const Size whole = self_.extent(axis), part = updates_.extent(axis);
      if (slots[axis] != whole && part != whole)
        counts = where(less(into.positions(whole, axis, self_.rank()), into.integer(part)), counts, into);
    }
    return counts;
  }

  // Atomics need a whole word.
  [[nodiscard]] Expr reached() const {
    return layout_.any_order ? cast(tally(Combine::max, i32, 0), bool_) : tally(Combine::overwrite, bool_, 0);
  }

  ScatterLayout layout_;
  bool is_composite_;
  Expr self_;
  Expr index_;
  Expr updates_;
};

}  // namespace

Expr expand_scatter(const Operation& operation, const Exprs& operands) {
  const Expr result = ScatterExpansion(operation, on_one_axis(operation.axis(), operands)).expand();
  return reshape(result, operands.front().shape());
}

}  // namespace weft::ir::formula

#include <memory>
#include <numeric>

#include "ir/passes/expansions.h"
#include "ir/passes/formula.h"
#include "ir/scatter.h"

namespace weft::ir {
namespace {

// `index` with extent 1 along each axis that it was broadcast along, before or after any casts.
Value unbroadcast(Builder& builder, Value index) {
  const Node* producer = builder.graph().producer(index);
  if (producer == nullptr || (producer->op() != Op::cast && producer->op() != Op::broadcast_to)) return index;
  const Type type = builder.type(index);
  const Value source = unbroadcast(builder, producer->operands.front());
  Shape shape = builder.type(source).shape;
  shape.insert(shape.begin(), type.shape.size() - shape.size(), 1);
  return shape == type.shape ? index : builder.cast(builder.reshape(source, std::move(shape)), type.dtype);
}

class ScatterExpansion {
 public:
  ScatterExpansion(Builder& builder, const Operation& operation, const Values& operands)
      : builder_(builder),
        layout_(ScatterLayout::of(operation)),
        is_composite_(operation.op == Op::scatter_reduce),
        self_(operands[0]),
        index_(unbroadcast(builder, operands[1])),
        updates_(operands[2]),
        type_(builder.type(self_)) {}

  Value expand() {
    const Value start = layout_.include_self
                            ? self_
                            : filled(identity(folding_op(layout_.combine), type_.dtype), type_.shape);
    if (layout_.combine != Combine::mean) {
      // Like prod, a product of floats takes the range of f64.
      const DType wide =
          layout_.combine == Combine::prod && is_composite_ && is_float(type_.dtype) ? f64 : type_.dtype;
      const Value combined = builder_.cast(
          scatter(layout_.combine, builder_.cast(start, wide), builder_.cast(updates_, wide)), type_.dtype);
      return layout_.include_self ? combined : builder_.apply(Op::where, {reached(), combined, self_});
    }

    // A narrow type may hold neither the total nor the count.
    const DType wide = is_float(type_.dtype) ? f64 : type_.dtype == u64 ? u64 : i64;
    const Value totals = scatter(Combine::sum, builder_.cast(start, wide), builder_.cast(updates_, wide));
    const Value counts = tally(Combine::sum, i64, layout_.include_self ? 1 : 0);
    const Value divisors = builder_.apply(Op::maximum, {counts, builder_.constant(1, i64)});
    const Value means = type_.dtype == f64
                            ? f64_means(start, totals, builder_.cast(divisors, wide))
                            : builder_.cast(builder_.apply(is_float(wide) ? Op::div : Op::floor_divide,
                                                           {totals, builder_.cast(divisors, wide)}),
                                            type_.dtype);
    return layout_.include_self ? means
                                : builder_.apply(Op::where, {builder_.cast(counts, bool_), means, self_});
  }

 private:
  Value filled(Literal element, const Shape& shape) { return builder_.apply(make_full(element, shape), {}); }

  [[nodiscard]] Operation primitive(Combine combine) const {
    const ScatterLayout layout{layout_.axis, combine, true,
                               layout_.any_order && combine != Combine::overwrite};
    return layout.operation(Op::scatter);
  }

  Value scatter(Combine combine, Value into, Value updates) {
    return builder_.apply(primitive(combine), {into, index_, updates});
  }

  // A total may overflow where its mean fits. Only then are the terms added again, scaled down.
  Value f64_means(Value start, Value totals, Value divisors) {
    Formula outer(builder_, f64);
    Formula::Axes axes(type_.rank());
    std::iota(axes.begin(), axes.end(), 0);
    const Value overflows =
        builder_.reduce(Op::reduce_max, outer.op(Op::bit_not, outer.is_finite(totals)), axes);
    const Values operands{overflows, start, index_, updates_, totals, divisors};
    const auto branch = [&](bool adds_again) {
      Builder inner(builder_.guards());
      inner.set_origin(builder_.origin());
      Values x;
      for (const Value operand : operands) x.push_back(inner.parameter(builder_.type(operand)));
      Formula f(inner, f64);
      Value means = f.op(Op::div, x[4], x[5]);
      if (adds_again) {
        const Value scale = f.number(0x1p-40);
        const Value scaled = inner.apply(primitive(Combine::sum),
                                         {f.op(Op::mul, x[1], scale), x[2], f.op(Op::mul, x[3], scale)});
        means = f.op(Op::where, f.is_finite(x[4]), means, f.op(Op::div, scaled, f.op(Op::mul, x[5], scale)));
      }
      return std::make_shared<const Graph>(std::move(inner).finish({means}));
    };
    return builder_.apply({.op = Op::cond, .regions = {branch(true), branch(false)}}, operands);
  }

  // Scatters a 1 for each update into `initial`. Where whole rows move, one element stands for each.
  Value tally(Combine combine, DType dtype, std::int64_t initial) {
    const Shape index = builder_.type(index_).shape;
    Shape ones = builder_.type(updates_).shape;
    Shape slots = type_.shape;
    for (int axis = 0; axis < type_.rank(); ++axis) {
      if (axis != layout_.axis && index[axis] == 1 && ones[axis] != 1 &&
          builder_.guards().equal(ones[axis], slots[axis]))
        ones[axis] = slots[axis] = 1;
    }
    const Value into = filled(Literal::from_int(initial, dtype), slots);
    return scatter(combine, into, filled(Literal::from_int(1, dtype), ones));
  }

  // Atomics need a whole word.
  Value reached() {
    return layout_.any_order ? builder_.cast(tally(Combine::max, i32, 0), bool_)
                             : tally(Combine::overwrite, bool_, 0);
  }

  Builder& builder_;
  ScatterLayout layout_;
  bool is_composite_;
  Value self_;
  Value index_;
  Value updates_;
  Type type_;
};

}  // namespace

Value expand_scatter(Builder& builder, const Operation& operation, const Values& operands) {
  const Value result =
      ScatterExpansion(builder, operation, on_one_axis(builder, operation, operands)).expand();
  return operands.size() == 3 ? result : builder.reshape(result, builder.type(operands.front()).shape);
}

}  // namespace weft::ir

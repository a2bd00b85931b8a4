// A hidden key has a weight of 0, but 0 times NaN is NaN. So the product takes only the finite values, and
// each query then gets the others among those that it attends to.
#include <memory>

#include "ir/passes/expansions.h"
#include "ir/passes/formula.h"

namespace weft::ir {
namespace {

class Attention : Formula {
 public:
  Attention(Builder& builder, const Operation& operation, const Values& operands)
      : Formula(builder, builder.type(operands.front()).dtype),
        operands_(operands),
        queries_(shape(operands[0]).end()[-2]),
        keys_(shape(operands[1]).end()[-2]),
        is_causal_(operation.ints.front() != 0 && queries_ != 1),
        operation_(operation) {}

  Value result() {
    Value values = operands_[2];
    const bool masks_each_query = has_mask() && shape(unmasked()).end()[-2] != 1;
    if (has_mask() && !masks_each_query)
      values = op(Op::where, builder().matrix_transpose(unmasked()), values, number(0));
    if (!masks_each_query && !is_causal_) return op(Op::matmul, weights(), values);
    const Value rest = masks_each_query ? non_finite_part_if_any() : causal_non_finite_part(values);
    const Value finite = op(Op::where, is_finite(values), values, number(0));
    return op(Op::add, op(Op::matmul, weights(), finite), rest);
  }

  Value weights() {
    const Value all = scores();
    const Axes keys{builder().type(all).rank() - 1};
    // A row of only minus infinity gets a finite shift, so that its powers are 0. Any other row has a power
    // of 1. Both remedies cost one op for a row, and none for an element.
    const Value least =
        number(dtype() == f32 ? std::numeric_limits<float>::lowest() : std::numeric_limits<double>::lowest());
    const Value shift = op(Op::maximum, reduce_keeping(Op::reduce_max, all, keys), least);
    const Value powers = op(Op::exp, op(Op::sub, all, shift));
    const Value total = reduce_keeping(Op::reduce_sum, powers, keys);
    const Value share = op(Op::div, number(1), op(Op::maximum, total, number(1)));
    return op(Op::mul, powers, share);
  }

  std::optional<Value> attended() {
    if (!is_causal_) return has_mask() ? std::optional(unmasked()) : std::nullopt;
    const Value earlier = op(Op::less_equal, iota(keys_), last_keys());
    return has_mask() ? op(Op::bit_and, unmasked(), earlier) : earlier;
  }

 private:
  [[nodiscard]] bool has_mask() const { return operands_.size() > 4; }
  [[nodiscard]] bool adds_mask() const {
    return has_mask() && builder().type(operands_.back()).dtype != bool_;
  }

  // The mask as bools, with at least two axes.
  Value unmasked() {
    Value mask = operands_.back();
    if (adds_mask()) mask = op(Op::not_equal, builder().cast(mask, dtype()), infinity(-1));
    Shape padded = shape(mask);
    if (padded.size() >= 2) return mask;
    padded.insert(padded.begin(), 2 - padded.size(), 1);
    return builder().reshape(mask, std::move(padded));
  }

  // A column with the last key of each causal query.
  Value last_keys() {
    return op(Op::add, builder().reshape(iota(queries_), {queries_, 1}), integer(keys_ - queries_));
  }

  Value scores() {
    const Value products = op(Op::matmul, operands_[0], builder().matrix_transpose(operands_[1]));
    Value all = op(Op::mul, products, builder().cast(operands_[3], dtype()));
    if (adds_mask()) all = op(Op::add, all, builder().cast(operands_.back(), dtype()));
    const std::optional<Value> pairs = attended();
    return pairs ? op(Op::where, *pairs, all, infinity(-1)) : all;
  }

  // The sum of the values that are not finite, in which NaN counts as both infinities. `meets` takes flags
  // for the values, and says for each query and column whether it attends to a flagged one.
  Value non_finite_part(Value values, const std::function<Value(Value)>& meets) {
    const auto part = [&](int sign, Value stops_short) {
      return op(Op::where, meets(op(Op::bit_not, stops_short)), infinity(sign), number(0));
    };
    const Value above = part(1, op(Op::less, values, infinity()));
    return op(Op::add, above, part(-1, op(Op::less, infinity(-1), values)));
  }

  // Only the first of each column matters.
  Value causal_non_finite_part(Value values) {
    return non_finite_part(values, [&](Value flags) {
      const Value positions =
          op(Op::where, flags, builder().reshape(iota(keys_), {keys_, 1}), integer(keys_));
      const Value first = reduce_keeping(Op::reduce_min, positions, {builder().type(values).rank() - 2});
      return op(Op::less_equal, first, last_keys());
    });
  }

  Value masked_non_finite_part() {
    const Value pairs = builder().cast(attended().value(), dtype());
    Shape whole = shape(pairs);
    whole.back() = keys_;
    const Value ones = builder().apply({.op = Op::broadcast_to, .sizes = std::move(whole)}, {pairs});
    return non_finite_part(operands_[2], [&](Value flags) {
      return op(Op::less, number(0), op(Op::matmul, ones, builder().cast(flags, dtype())));
    });
  }

  // That costs as much as the attention itself, so it runs only if there is such a value.
  Value non_finite_part_if_any() {
    const int rank = builder().type(operands_[2]).rank();
    Value any =
        builder().reduce(Op::reduce_max, op(Op::bit_not, is_finite(operands_[2])), {rank - 2, rank - 1});
    for (int axis = 2; axis < rank; ++axis) any = builder().reduce(Op::any_item, any, {0});
    const Values operands{any, operands_[2], operands_.back()};

    Builder yes(builder().guards());
    Builder no(builder().guards());
    Values parameters;
    for (Builder* branch : {&no, &yes}) {
      branch->set_origin(builder().origin());
      parameters.clear();
      for (const Value operand : operands) parameters.push_back(branch->parameter(builder().type(operand)));
    }
    // The queries, the keys and the scale serve only for their types.
    Formula inner(yes, dtype());
    const Value stand_in = inner.number(0, {queries_, 1});
    const Value part =
        Attention(yes, operation_, {stand_in, parameters[1], parameters[1], stand_in, parameters[2]})
            .masked_non_finite_part();
    const Value zeros = Formula(no, dtype()).number(0, inner.shape(part));
    return builder().apply({.op = Op::cond,
                            .regions = {std::make_shared<const Graph>(std::move(yes).finish({part})),
                                        std::make_shared<const Graph>(std::move(no).finish({zeros}))}},
                           operands);
  }

  Values operands_;
  Size queries_;
  Size keys_;
  bool is_causal_;  // A single query is the last, and sees every key.
  const Operation& operation_;
};

}  // namespace

Value expand_attention(Builder& builder, const Operation& attention, const Values& operands) {
  return Attention(builder, attention, operands).result();
}

Value attention_weights(Builder& builder, const Operation& attention, const Values& operands) {
  return Attention(builder, attention, operands).weights();
}

std::optional<Value> attended_pairs(Builder& builder, const Operation& attention, const Values& operands) {
  return Attention(builder, attention, operands).attended();
}

}  // namespace weft::ir

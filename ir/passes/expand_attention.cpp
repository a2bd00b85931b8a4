// A hidden key has a weight of 0, but 0 times NaN is NaN. So the product takes only the finite values, and
// each query then gets the others among those that it attends to.
#include <map>
#include <set>

#include "ir/passes/expansions.h"

namespace weft::ir::formula {
namespace {

// Adds to `remade` the values of all pairs that `mask` is made by, and to `sources` what those are spread out
// from.
void find_sources(Expr mask, std::set<Value>& remade, Exprs& sources) {
  const Node* maker = mask.producer();
  if (maker == nullptr || mask.rank() < 2) return sources.push_back(mask);
  const bool is_by_element =
      maker->kind() == OpKind::source || maker->kind() == OpKind::elementwise || maker->op() == Op::gather;
  // A view may have the pairs on other axes, as the positions in a table with a column for each head do.
  if (maker->kind() != OpKind::view && (!is_by_element || mask.extent(-1) == 1 || mask.extent(-2) == 1))
    return sources.push_back(mask);
  if (!remade.insert(mask.value()).second) return;
  for (const Expr operand : exprs_of(mask.builder(), maker->operands)) find_sources(operand, remade, sources);
}

class Attention {
 public:
  Attention(const Operation& operation, const Exprs& operands)
      : operation_(operation),
        x_(operands),
        queries_(operands[0].extent(-2)),
        keys_(operands[1].extent(-2)),
        is_causal_(operation.causal() && queries_ != 1) {}

  [[nodiscard]] Expr result() const {
    Expr values = x_[2];
    const bool masks_each_query = has_mask() && unmasked().extent(-2) != 1;
    if (has_mask() && !masks_each_query) values = where(matrix_transpose(unmasked()), values, 0);
    if (!masks_each_query && !is_causal_) return matmul(weights(), values);
    const Expr rest = masks_each_query ? non_finite_part_if_any() : causal_non_finite_part(values);
    const Expr finite = where(is_finite(values), values, 0);
    return matmul(weights(), finite) + rest;
  }

  [[nodiscard]] Expr weights() const {
    const Expr all = scores();
    const AxisList keys{all.rank() - 1};
    // A row of only minus infinity gets a finite shift, so that its powers are 0. Any other row has a power
    // of 1. Both remedies cost one op for a row, and none for an element.
    const Expr shift = maximum(reduce_keeping(Op::reduce_max, all, keys), -greatest_finite(all.dtype()));
    const Expr powers = exp(all - shift);
    return powers * (1 / maximum(sum_keeping(powers, keys), 1));
  }

  [[nodiscard]] Expr attended() const {
    if (!is_causal_) return has_mask() ? unmasked() : Expr();
    const Expr earlier = less_equal(x_[0].positions(keys_), last_keys());
    return has_mask() ? unmasked() & earlier : earlier;
  }

 private:
  [[nodiscard]] bool has_mask() const { return x_.size() > 4; }
  [[nodiscard]] bool adds_mask() const { return has_mask() && x_.back().dtype() != bool_; }
  [[nodiscard]] Expr as_float(Expr x) const { return cast(x, x_[0].dtype()); }

  // The mask as bools, with at least two axes.
  [[nodiscard]] Expr unmasked() const {
    const Expr mask =
        adds_mask() ? op(Op::not_equal, {as_float(x_.back()), x_[0].filled(-infinity)}) : x_.back();
    return with_rank(mask, std::max(mask.rank(), 2));
  }

  // A column with the last key of each causal query.
  [[nodiscard]] Expr last_keys() const {
    return x_[0].positions(queries_, 0, 2) + x_[0].integer(keys_ - queries_);
  }

  [[nodiscard]] Expr scores() const {
    const Expr products = matmul(x_[0], matrix_transpose(x_[1]));
    Expr all = products * as_float(x_[3]);
    if (adds_mask()) all = all + as_float(x_.back());
    const Expr pairs = attended();
    return pairs ? where(pairs, all, -infinity) : all;
  }

  // The sum of the values that are not finite, in which NaN counts as both infinities. `meets` takes flags
  // for the values, and says for each query and column whether it attends to a flagged one.
  static Expr non_finite_part(Expr values, const std::function<Expr(Expr)>& meets) {
    const Expr above = where(meets(~less(values, infinity)), infinity, values.filled(0));
    return above + where(meets(~less(-infinity, values)), -infinity, values.filled(0));
  }

  // Only the first of each column matters.
  [[nodiscard]] Expr causal_non_finite_part(Expr values) const {
    return non_finite_part(values, [&](Expr flags) {
      const Expr positions = where(flags, flags.positions(keys_, 0, 2), flags.integer(keys_));
      return less_equal(reduce_keeping(Op::reduce_min, positions, {values.rank() - 2}), last_keys());
    });
  }

  [[nodiscard]] Expr masked_non_finite_part() const {
    const Expr pairs = as_float(attended());
    const Expr ones = broadcast(pairs, joined(part(pairs.shape(), 0, pairs.rank() - 1), Shape{keys_}));
    return non_finite_part(x_[2], [&](Expr flags) { return less(0, matmul(ones, as_float(flags))); });
  }

  // That costs as much as the attention itself, so it runs only if there is such a value.
  [[nodiscard]] Expr non_finite_part_if_any() const {
    const int rank = x_[2].rank();
    Expr any = op({.op = Op::reduce_max, .ints = {rank - 2, rank - 1}}, {~is_finite(x_[2])});
    for (int axis = 2; axis < rank; ++axis) any = op({.op = Op::any_item, .ints = {0}}, {any});
    // The branch makes the mask anew, since an operand would be stored.
    Exprs operands{any, x_[2]};
    std::set<Value> remade;
    find_sources(x_.back(), remade, operands);
    Shape shape;
    const auto yes = [&](const Exprs& x) {
      std::map<Value, Expr> inside;
      for (std::size_t i = 0; i < x.size(); ++i) inside[operands[i].value()] = x[i];
      for (const Value value : remade) {
        const Node& node = *any.builder().graph().producer(value);
        Exprs arguments;
        for (const Value operand : node.operands) arguments.push_back(inside.at(operand));
        inside[value] = add_node(x[0].builder(), node.operation, arguments).front();
      }
      // The queries, the keys and the scale serve only for their types.
      const Expr stand_in = x[1].filled(0, {queries_, 1});
      const Expr found = Attention(operation_, {stand_in, x[1], x[1], stand_in, inside.at(x_.back().value())})
                             .masked_non_finite_part();
      shape = found.shape();
      return Exprs{found};
    };
    return add_cond(operands, yes, [&](const Exprs& x) { return Exprs{x[1].filled(0, shape)}; }).front();
  }

  const Operation& operation_;
  Exprs x_;
  Size queries_;
  Size keys_;
  bool is_causal_;  // A single query is the last, and sees every key.
};

}  // namespace

Expr expand_attention(const Operation& attention, const Exprs& operands) {
  return Attention(attention, operands).result();
}

Expr attention_weights(const Operation& attention, const Exprs& operands) {
  return Attention(attention, operands).weights();
}

Expr attended_pairs(const Operation& attention, const Exprs& operands) {
  return Attention(attention, operands).attended();
}

}  // namespace weft::ir::formula

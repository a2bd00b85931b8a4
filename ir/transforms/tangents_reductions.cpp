// A reduction and a scatter both combine groups of elements. The tangent of either is the sum over each group
// of its members' tangents, weighted by what the way of combining makes of each.
#include <algorithm>
#include <functional>

#include "ir/diagnostics.h"
#include "ir/scatter.h"
#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

// Elements in groups. They come in one tensor for a reduction, and in two for a scatter: self and the
// updates.
struct Groups {
  Exprs members;
  // Combines tensors like the members, by Combine::sum or Combine::prod, into one like the result.
  std::function<Expr(Combine, const Exprs&)> combine;
  // For each member of one tensor, the element of its group.
  std::function<Expr(std::size_t, Expr)> of_member;

  template <class F>
  [[nodiscard]] Expr total(const F& term, Combine how = Combine::sum) const {
    Exprs terms;
    for (std::size_t i = 0; i < members.size(); ++i) terms.push_back(term(i));
    return combine(how, terms);
  }
};

// Ties share equally.
Expr extreme_tangent(const Groups& groups, const Application& at, const Exprs& tangents) {
  const auto ties = [&](std::size_t i) {
    const Expr x = groups.members[i];
    return op(Op::bit_or, {equal(x, groups.of_member(i, at.y)), is_nan(x)});
  };
  const Expr count = groups.total([&](std::size_t i) { return cast(ties(i), at.y.dtype()); });
  return groups.total([&](std::size_t i) { return where(ties(i), tangents[i], 0); }) / count;
}

// Each weight is the product of the other members. Zeros are counted apart, so nothing divides by them.
// Beside one other zero the weight is that zero itself, which makes the second derivative right as well.
Expr product_tangent(const Groups& groups, const Exprs& tangents) {
  const auto is_zero = [&](std::size_t i) { return equal(groups.members[i], 0); };
  const auto factor = [&](std::size_t i) { return where(is_zero(i), 1, groups.members[i]); };
  const auto zero = [&](std::size_t i) { return where(is_zero(i), groups.members[i], 0); };
  const auto zero_count = [&](std::size_t i) { return cast(is_zero(i), groups.members[i].dtype()); };
  const Expr factors = groups.total(factor, Combine::prod);
  const Expr zeros = groups.total(zero);
  const Expr zero_counts = groups.total(zero_count);
  return groups.total([&](std::size_t i) {
    const Expr others = groups.of_member(i, zero_counts) - zero_count(i);
    const Expr rest =
        where(equal(others, 0), 1, where(equal(others, 1), groups.of_member(i, zeros) - zero(i), 0));
    return tangents[i] * (groups.of_member(i, factors) / factor(i) * rest);
  });
}

Expr reduce_tangent(const Application& at) {
  const AxisList& axes = at.operation.ints;
  if (at.operation.op == Op::reduce_sum) return sum(at.dx.front(), axes);
  const auto combine = [&](Combine how, const Exprs& terms) {
    return op({.op = how == Combine::sum ? Op::reduce_sum : Op::reduce_prod, .ints = axes}, terms);
  };
  const Groups groups{at.x, combine, [&](std::size_t, Expr result) { return unsqueeze(result, axes); }};
  return at.operation.op == Op::reduce_prod ? product_tangent(groups, at.dx)
                                            : extreme_tangent(groups, at, at.dx);
}

class ScatterGroups {
 public:
  explicit ScatterGroups(const Application& at)
      : layout_(ScatterLayout::of(at.operation)), self_(at.x[0]), index_(at.x[1]), updates_(at.x[2]) {
    if (layout_.include_self && layout_.combine != Combine::overwrite) return;
    const Expr hits = overwrite(self_.zeros(), updates_.filled(1, updates_.shape()));
    excluded_ = equal(hits, 1);
  }

  [[nodiscard]] Expr tangent(const Application& at) const {
    // What an excluded self holds, such as a NaN, must not reach a weight.
    const Groups groups{{excluded_ ? where(excluded_, 1, self_) : self_, updates_},
                        [this](Combine how, const Exprs& terms) { return combine(how, terms); },
                        [this](std::size_t i, Expr result) { return i == 0 ? result : at_updates(result); }};
    const Exprs tangents{at.dx[0], at.dx[2]};
    switch (layout_.combine) {
      case Combine::overwrite:
        return combine(Combine::sum, {tangents[0], where(is_last_write(), tangents[1], 0)});
      case Combine::sum:
        return combine(Combine::sum, tangents);
      case Combine::mean:
        return combine(Combine::sum, tangents) /
               groups.total([&](std::size_t i) { return self_.filled(1, groups.members[i].shape()); });
      case Combine::prod:
        return product_tangent(groups, tangents);
      default:
        return extreme_tangent(groups, at, tangents);
    }
  }

 private:
  [[nodiscard]] Expr overwrite(Expr into, Expr updates) const {
    return op(ScatterLayout{layout_.axis, Combine::overwrite}.operation(Op::scatter),
              {into, index_, updates});
  }

  [[nodiscard]] Expr at_updates(Expr table) const {
    return reached_by(table, layout_.axis, index_, updates_.shape());
  }

  // An excluded self counts as the identity.
  [[nodiscard]] Expr combine(Combine how, const Exprs& terms) const {
    const Expr start = excluded_ ? where(excluded_, how == Combine::sum ? 0 : 1, terms[0]) : terms[0];
    if (!terms[1]) return start;
    return op(ScatterLayout{layout_.axis, how}.operation(Op::scatter_reduce),
              {or_zeros(start, self_), index_, terms[1]});
  }

  [[nodiscard]] Expr is_last_write() const {
    const Expr turns = index_.positions(updates_.extent(layout_.axis), layout_.axis, updates_.rank());
    return equal(at_updates(overwrite(index_.filled(0, self_.shape()), broadcast(turns, updates_.shape()))),
                 turns);
  }

  ScatterLayout layout_;
  Expr self_;
  Expr index_;
  Expr updates_;
  Expr excluded_;  // Where self has no part in the result. Empty if it has everywhere.
};

}  // namespace

Expr reduction_tangent(const Application& at) {
  return info(at.operation.op).kind == OpKind::reduction ? reduce_tangent(at) : ScatterGroups(at).tangent(at);
}

}  // namespace weft::ir::autodiff

// A reduction and a scatter both combine groups of elements. The tangent of either is the sum over each group
// of its members' tangents, weighted by what the way of combining makes of each.
#include <algorithm>
#include <cstdint>
#include <functional>

#include "ir/associative.h"
#include "ir/passes/wide_product.h"
#include "ir/scatter.h"
#include "ir/transforms/modes.h"
#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

// Elements in groups. They come in one tensor for a reduction, and in two for a scatter: self and the
// updates.
struct Groups {
  Exprs members;
  // Adds up tensors like the members into one like the result.
  std::function<Expr(const Exprs&)> add_up;
  // For each member of one tensor, the element of its group.
  std::function<Expr(std::size_t, Expr)> of_member;
  // Where the first tensor has no member at all. It may be empty.
  Expr is_padding{};

  template <class F>
  [[nodiscard]] Expr total(const F& term) const {
    Exprs terms;
    for (std::size_t i = 0; i < members.size(); ++i) terms.push_back(term(i));
    return add_up(terms);
  }
};

// Ties share equally.
Expr extreme_tangent(const Groups& groups, const Application& at, const Exprs& tangents) {
  const auto ties = [&](std::size_t i) {
    const Expr x = groups.members[i];
    const Expr found = equal(x, groups.of_member(i, at.y)) | is_nan(x);
    return groups.is_padding ? where(groups.is_padding, 0, found) : found;
  };
  const Expr count = groups.total([&](std::size_t i) { return cast(ties(i), at.y.dtype()); });
  return groups.total([&](std::size_t i) { return where(ties(i), tangents[i], 0); }) /
         where(equal(count, 0), 1, count);
}

// Where the windows `x` show the minus infinity that pads a pooling. Empty if they show none.
Expr padding_in(Expr x, bool is_under_window = false) {
  const Node* producer = x.producer();
  if (producer == nullptr) return {};
  const Node node = *producer;  // A copy, since the graph grows.
  const auto flags = [&](bool flag, Expr like) {
    return cast(like.filled(flag ? 1 : 0, like.shape()), bool_);
  };
  if (const auto literal = literal_of(node.operation); literal && is_under_window)
    return literal->to_double() == -infinity ? flags(true, x) : Expr();
  const Exprs operands = exprs_of(x.builder(), node.operands);
  if (node.op() == Op::cast) return padding_in(operands.front(), is_under_window);
  if (node.op() == Op::window) return op(node.operation, {padding_in(operands.front(), true)});
  if (!is_under_window || (node.op() != Op::broadcast_to && node.op() != Op::concatenate)) return {};
  Exprs pieces;
  for (const Expr operand : operands) pieces.push_back(padding_in(operand, true));
  if (std::ranges::all_of(pieces, std::logical_not())) return {};
  for (std::size_t i = 0; i < pieces.size(); ++i)
    pieces[i] = pieces[i] ? pieces[i] : flags(false, operands[i]);
  return op(node.operation, pieces);
}

// For each element of the f64 or c128 `x`, the product of those before it along `axis`. With `keys`, in which
// equal ones lie together, of those that have its key.
Wide product_before(Expr x, int axis, Expr keys) {
  Builder& builder = x.builder();
  const auto previous = [&](Expr all) {
    Shape one = all.shape();
    one[axis] = 1;
    return slice(concatenate({all.filled(1, one), all}, axis), axis, 0, all.extent(axis));
  };
  const Expr factors = keys ? where(equal(previous(keys), keys), previous(x), 1) : previous(x);
  const Wide wide = to_wide(factors);
  Exprs leaves{wide.mantissa, wide.exponent};
  if (keys) leaves.push_back(broadcast(keys, x.shape()));

  std::vector<Type> slices;
  for (const Expr leaf : leaves) slices.push_back(slice_type(leaf.type(), axis));
  const auto combine = [&](const Exprs& left) -> Exprs {
    const Exprs right = part(left, std::ssize(leaves));
    const Wide both = wide_product({left[0], left[1]}, {right[0], right[1]});
    if (!keys) return {both.mantissa, both.exponent};
    const Expr same = equal(left[2], right[2]);
    return {where(same, both.mantissa, right[0]), where(same, both.exponent, right[1]), right[2]};
  };
  const AssociativeLayout layout{std::vector(leaves.size(), axis)};
  const Exprs scanned =
      add_node(builder, layout.operation(make_region(builder, joined(slices, slices), combine)), leaves);
  return {scanned[0], scanned[1]};
}

// The same for those before and after it, times `start`. Nothing divides, so zeros need no care at any order.
Expr product_of_others(Expr x, int axis, Expr keys, Expr start) {
  const Expr factors = cast(x, double_type(x.dtype()));
  const Wide before = product_before(factors, axis, keys);
  const Wide after = product_before(reversed(factors, axis), axis, reversed(keys, axis));
  const Wide all = wide_product(before, {reversed(after.mantissa, axis), reversed(after.exponent, axis)});
  return cast(from_wide(start ? wide_product(all, to_wide(cast(start, factors.dtype()))) : all), x.dtype());
}

// `x` with the ascending `axes` as one, in the place of the last of them.
Expr merged(Expr x, const AxisList& axes) {
  Size length = 1;
  for (const std::int64_t axis : axes) length = length * x.extent(axis);
  const auto last = static_cast<int>(axes.back());
  const int first = last + 1 - static_cast<int>(axes.size());
  for (int i = last - first; i-- > 0;) x = move_axis(x, static_cast<int>(axes[i]), first + i);
  return reshape(x, joined(joined(part(x.shape(), 0, first), Shape{length}), part(x.shape(), last + 1)));
}

Expr reduce_tangent(const Application& at) {
  const AxisList& axes = at.operation.axes();
  if (at.operation.op == Op::reduce_sum || axes.empty()) return sum(at.dx.front(), axes);
  if (at.operation.op == Op::reduce_prod) {
    const auto axis = static_cast<int>(axes.back() + 1 - std::ssize(axes));
    return sum(merged(at.dx.front(), axes) * product_of_others(merged(at.x.front(), axes), axis, {}, {}),
               {axis});
  }
  const Groups groups{at.x, [&](const Exprs& terms) { return sum(terms.front(), axes); },
                      [&](std::size_t, Expr result) { return unsqueeze(result, axes); },
                      padding_in(at.x.front())};
  return extreme_tangent(groups, at, at.dx);
}

// Comparing them in pairs must cost little even if a symbolic self turns out to be short.
constexpr std::int64_t most_compared_updates = 256;

class ScatterGroups {
 public:
  explicit ScatterGroups(const Application& at)
      : layout_(ScatterLayout::of(at.operation)), self_(at.x[0]), index_(at.x[1]), updates_(at.x[2]) {
    if (layout_.include_self) return;
    const Expr hits = overwrite(self_.zeros(), updates_.filled(1, updates_.shape()));
    excluded_ = equal(hits, 1);
  }

  [[nodiscard]] Expr tangent(const Application& at) const {
    const bool is_linear =
        layout_.combine == Combine::overwrite || (layout_.combine == Combine::sum && layout_.include_self);
    if (is_linear || !has_few_updates() ||
        !provably_at_most(updates_.extent(layout_.axis), most_compared_updates))
      return tangent_of_all(at);
    // The same scatter on only the elements that it reaches. Each lies in the place of its last update.
    const Exprs x{at_updates(self_), last_turns(), updates_};
    const Exprs dx{at.dx[0] ? at_updates(at.dx[0]) : Expr(), {}, at.dx[2]};
    const Application reached{at.operation, x, dx, op(at.operation, x)};
    return overwritten(at.dx[0], ScatterGroups(reached).tangent_of_all(reached));
  }

 private:
  [[nodiscard]] Expr tangent_of_all(const Application& at) const {
    // What an excluded self holds, such as a NaN, must not reach a weight.
    const Groups groups{{excluded_ ? where(excluded_, 1, self_) : self_, updates_},
                        [this](const Exprs& terms) { return add_up(terms); },
                        [this](std::size_t i, Expr result) { return i == 0 ? result : at_updates(result); }};
    const Exprs tangents{at.dx[0], at.dx[2]};
    switch (layout_.combine) {
      case Combine::overwrite:
        return overwritten(tangents[0], tangents[1]);
      case Combine::sum:
        return add_up(tangents);
      case Combine::mean:
        return add_up(tangents) /
               groups.total([&](std::size_t i) { return self_.filled(1, groups.members[i].shape()); });
      case Combine::prod:
        return product_tangent(groups.members.front(), tangents);
      default:
        return extreme_tangent(groups, at, tangents);
    }
  }

  // An overwrite of tangents, in ops that can be transposed.
  [[nodiscard]] Expr overwritten(Expr into, Expr updates) const {
    return add_up({overwrite(into, updates_.zeros()), where(equal(last_turns(), turns()), updates, 0)});
  }

  [[nodiscard]] Expr overwrite(Expr into, Expr updates) const {
    return op(ScatterLayout{layout_.axis, Combine::overwrite}.operation(Op::scatter),
              {into, index_, updates});
  }

  [[nodiscard]] Expr at_updates(Expr table) const {
    return reached_by(table, layout_.axis, index_, updates_.shape());
  }

  [[nodiscard]] Expr scatter(Combine how, Expr into, Expr updates) const {
    return op(ScatterLayout{layout_.axis, how}.operation(Op::scatter_reduce), {into, index_, updates});
  }

  [[nodiscard]] Expr add_up(const Exprs& terms) const {
    const Expr start = excluded_ ? where(excluded_, 0, terms[0]) : terms[0];
    return terms[1] ? scatter(Combine::sum, or_zeros(start, self_), terms[1]) : start;
  }

  // Sorting brings the updates of each element together.
  [[nodiscard]] Expr product_tangent(Expr start, const Exprs& tangents) const {
    const int axis = layout_.axis;
    const Size count = updates_.extent(axis);
    const auto order_of = [&](Expr x) {
      return op({.op = Op::argsort, .ints = {axis, 0}, .sizes = {count}}, {x});
    };
    Shape each = index_.shape();
    each[axis] = count;
    const Expr index = broadcast(index_, std::move(each));
    const Expr order = order_of(index);
    const Expr others = product_of_others(taken(updates_, axis, order), axis, taken(index, axis, order),
                                          taken(at_updates(start), axis, order));
    const Expr wide = cast(updates_, double_type(updates_.dtype()));
    const Expr all = cast(scatter(Combine::prod, wide.filled(1, self_.shape()), wide), self_.dtype());
    return add_up({tangents[0] * all, tangents[1] * taken(others, axis, order_of(order))});
  }

  // A few updates are compared with each other, which spares a table as large as self.
  [[nodiscard]] bool has_few_updates() const {
    return asymptotic(updates_.type().elements() * updates_.extent(layout_.axis)) <
           asymptotic(self_.type().elements());
  }

  [[nodiscard]] Expr turns() const {
    return index_.positions(updates_.extent(layout_.axis), layout_.axis, updates_.rank());
  }

  // For each update, the turn of the last one that reaches its element.
  [[nodiscard]] Expr last_turns() const {
    const int axis = layout_.axis;
    if (!has_few_updates())
      return at_updates(overwrite(index_.filled(0, self_.shape()), broadcast(turns(), updates_.shape())));
    const Expr meets = equal(unsqueeze(index_, {axis}), unsqueeze(index_, {axis + 1}));
    return op({.op = Op::reduce_max, .ints = {axis}}, {where(meets, unsqueeze(turns(), {axis + 1}), 0)});
  }

  ScatterLayout layout_;
  Expr self_;
  Expr index_;
  Expr updates_;
  Expr excluded_;  // Where self has no part in the result. Empty if it has everywhere.
};

}  // namespace

Expr reduction_tangent(const Application& at) {
  if (info(at.operation.op).kind == OpKind::reduction) return reduce_tangent(at);
  const Exprs x = on_one_axis(at.operation.axis(), at.x);
  const Exprs dx{reshape(at.dx.front(), x[0].shape()), {}, reshape(at.dx.back(), x[2].shape())};
  const Application flat{at.operation, x, dx, reshape(at.y, x[0].shape())};
  return reshape(ScatterGroups(flat).tangent(flat), at.y.shape());
}

}  // namespace weft::ir::autodiff

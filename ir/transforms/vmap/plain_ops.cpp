// No rule merges the items with another axis unless it must, since the planner can run a loop in lanes only
// along an axis that stays whole.
#include <algorithm>

#include "ir/axes.h"
#include "ir/conv.h"
#include "ir/index.h"
#include "ir/scatter.h"
#include "ir/transforms/vmap/items.h"

namespace weft::ir::batching {
namespace {

// One node with a mapped operand.
class PlainRule {
 public:
  PlainRule(const Items& items, const Operation& operation, const PerItems& operands, int rank)
      : items_(items), operation_(operation), x_(operands), rank_(rank) {}

  [[nodiscard]] Expr apply() const {
    const OpInfo& row = info(operation_.op);
    if (row.trait == Trait::reads_at || row.trait == Trait::writes_at) return of_indexed_move();
    switch (operation_.op) {
      case Op::matmul:
        return of_matmul();
      case Op::conv:
        return !x_[1].mapped ? conv_of_images() : !x_[0].mapped ? conv_by_filters() : item_by_item();
      case Op::layer_norm:
      case Op::rms_norm:
        return x_.back().mapped ? item_by_item() : of_norm();
      case Op::attention:
        return x_[3].mapped ? item_by_item() : of_attention();
      default:
        return row.axes.kind == AxisRule::Kind::mixing ? item_by_item() : batched(lined_up());
    }
  }

 private:
  [[nodiscard]] Expr first() const { return x_.front().expr; }

  // An operand with an axis for the items, which has length 1 if they share it.
  [[nodiscard]] Expr stretchable(std::size_t operand) const {
    return x_[operand].mapped ? x_[operand].expr : unsqueeze(x_[operand].expr, {0});
  }

  // An operand that broadcasts stays shared if it is.
  [[nodiscard]] Exprs lined_up() const {
    const AxisRule::Kind rule = info(operation_.op).axes.kind;
    const bool broadcasts = rule == AxisRule::Kind::pointwise || rule == AxisRule::Kind::core;
    Exprs operands;
    for (int i = 0; i < std::ssize(x_); ++i)
      operands.push_back(broadcasts ? x_[i].aligned(aligned_rank(operation_.op, i, rank_))
                                    : items_.mapped(x_[i]));
    return operands;
  }

  [[nodiscard]] Expr batched(const Exprs& operands) const {
    return op(with_leading_axis(operation_, items_.count), operands);
  }

  // For what no op does to a whole batch.
  [[nodiscard]] Expr item_by_item() const {
    Exprs sequences;
    Exprs captures;
    for (const PerItem& operand : x_) (operand.mapped ? sequences : captures).push_back(operand.expr);
    const auto step = [&](const Exprs& parameters) {
      auto sequence = parameters.begin();
      auto capture = sequence + std::ssize(sequences);
      Exprs operands;
      for (const PerItem& operand : x_) operands.push_back(*(operand.mapped ? sequence : capture)++);
      return Exprs{op(operation_, operands)};
    };
    const LoopLayout layout{.sequences = static_cast<int>(sequences.size())};
    return formula::add_scan(layout, items_.count, joined(sequences, captures), step).front();
  }

  // The positions that each item's slice covers along `axis`, from the start in `operand`. If it does not lie
  // inside, they are all that of the end which sticks out, so that whichever element is read raises the
  // error.
  [[nodiscard]] Expr slice_positions(int operand, int axis, const Size& length) const {
    const Expr start = PerItem{stretchable(operand), true}.aligned(rank_);
    if (length == 1) return start;
    const Expr last_start = start.integer(x_[0].shape()[axis] - length);
    const Expr inside = start + start.positions(length, axis + 1, rank_ + 1);
    return where(less(start, 0), start,
                 where(less(last_start, start), start + start.integer(length - 1), inside));
  }

  // A slice becomes a gather or a scatter if the items differ in a start.
  [[nodiscard]] Expr of_indexed_move() const {
    const IndexedAxes axes(operation_, x_.size());
    const bool writes = info(operation_.op).trait == Trait::writes_at;
    const bool slices = operation_.op == Op::dynamic_slice || operation_.op == Op::update_slice;
    const bool differ = std::ranges::any_of(std::span(x_).subspan(1, axes.count), &PerItem::mapped);
    Exprs operands{writes ? items_.mapped(x_[0]) : stretchable(0)};
    for (int i = 0; i < axes.count; ++i) {
      const int axis = axes.first + i;
      operands.push_back(
          !slices ? stretchable(1 + i)
          : !differ
              ? x_[1 + i].expr
              : slice_positions(1 + i, axis, writes ? x_.back().shape()[axis] : operation_.lengths()[i]));
    }
    if (writes) operands.push_back(items_.mapped(x_.back()));
    if (!slices || !differ) return batched(operands);
    return writes ? op(ScatterLayout{.axis = axes.first + 1}.operation(Op::scatter), operands)
                  : op({.op = Op::gather, .ints = {axes.first + 1, 0}}, operands);
  }

  // The items' vectors become the rows of one product with the matrix that they share.
  [[nodiscard]] Expr of_matmul() const {
    if (rank_ != 2 || x_[0].mapped || x_[1].expr.extent(-1) != 1) return batched(lined_up());
    return unsqueeze(
        matmul(reshape(x_[1].expr, {items_.count, first().extent(1)}), matrix_transpose(first())), {2});
  }

  // The items join the conv's own batch.
  [[nodiscard]] Expr conv_of_images() const {
    const Shape images = x_[0].shape();
    const Expr all = reshape(first(), joined(Shape{items_.count * images[0]}, part(images, 1)));
    const Expr result = op(operation_, {all, x_[1].expr});
    return reshape(result, joined(Shape{items_.count, images[0]}, part(result.shape(), 1)));
  }

  // The items' filters become further outputs of each group.
  [[nodiscard]] Expr conv_by_filters() const {
    const Size groups = ConvLayout::of(operation_).groups;
    const Shape filters = x_[1].shape();
    const Size each = floor_div(filters[0], groups);
    const Expr grouped =
        move_axis(reshape(x_[1].expr, joined(Shape{items_.count, groups, each}, part(filters, 1))), 0, 1);
    const Expr result =
        op(operation_,
           {first(), reshape(grouped, joined(Shape{groups * items_.count * each}, part(filters, 1)))});
    const Size images = result.extent(0);
    const Shape plane = part(result.shape(), 2);
    const Expr apart = reshape(result, joined(Shape{images, groups, items_.count, each}, plane));
    return reshape(move_axis(apart, 2, 0), joined(Shape{items_.count, images, filters[0]}, plane));
  }

  // The op takes one gain and bias for all rows. Mapped ones follow it, before a half type is rounded.
  [[nodiscard]] Expr of_norm() const {
    const bool has_bias = operation_.op == Op::layer_norm;
    if (!x_[1].mapped && !x_[2].mapped) return op(operation_, items_.arranged(x_, mapped_flags(x_)));
    const DType dtype = first().dtype();
    const Expr x = widened(first());
    Exprs operands{x, x.filled(1, x_[1].shape())};
    if (has_bias) operands.push_back(x.filled(0, x_[1].shape()));
    operands.push_back(x_.back().expr);
    const Expr scaled = op(operation_, operands) * widened(x_[1].aligned(rank_));
    return cast(has_bias ? scaled + widened(x_[2].aligned(rank_)) : scaled, dtype);
  }

  // A mask cannot add an axis to the scores.
  [[nodiscard]] Expr of_attention() const {
    Exprs operands = lined_up();
    if (std::ranges::none_of(std::span(x_).first(3), &PerItem::mapped))
      operands[0] = PerItem{items_.mapped(x_[0]), true}.aligned(rank_);
    return op(operation_, operands);
  }

  const Items& items_;
  const Operation& operation_;
  const PerItems& x_;
  int rank_;
};

}  // namespace

Expr add_plain(const Items& items, const Operation& operation, const PerItems& operands, int rank) {
  return PlainRule(items, operation, operands, rank).apply();
}

}  // namespace weft::ir::batching

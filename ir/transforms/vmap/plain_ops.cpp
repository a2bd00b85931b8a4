// No rule merges the items with another axis unless it must, since the planner can run a loop in lanes only
// along an axis that stays whole.
#include <algorithm>

#include "ir/conv.h"
#include "ir/diagnostics.h"
#include "ir/index.h"
#include "ir/scatter.h"
#include "ir/transforms/vmap/items.h"

namespace weft::ir::batching {
namespace {

using autodiff::joined;
using autodiff::op;
using autodiff::part;

// One node with a mapped operand.
class PlainRule {
 public:
  PlainRule(const Items& items, const Operation& operation, const PerItems& operands, int rank)
      : items_(items), operation_(operation), x_(operands), rank_(rank) {}

  [[nodiscard]] Expr apply() const {
    const OpKind kind = info(operation_.op).kind;
    if (kind == OpKind::elementwise) return broadcasting();
    if (kind == OpKind::reduction) return along_axes(operation_.ints.size(), {first()});
    switch (operation_.op) {
      case Op::logaddexp:
      case Op::gelu:
      case Op::sigmoid:
      case Op::relu:
      case Op::stop_gradient:
      case Op::threefry:
      case Op::solve:
      case Op::solve_triangular:
        return broadcasting();
      case Op::det:
      case Op::slogdet:
      case Op::cholesky:
        return op(operation_, {first()});
      case Op::logsumexp:
        return along_axes(operation_.ints.size(), {first()});
      case Op::flip:
      case Op::slice:
      case Op::window:
      case Op::argsort:
      case Op::argmin:
      case Op::argmax:
      case Op::softmax:
      case Op::log_softmax:
        return along_axes(1, {first()});
      case Op::reshape:
        return op({.op = Op::reshape, .sizes = with_items(operation_.sizes)}, {first()});
      case Op::broadcast_to:
        return op({.op = Op::broadcast_to, .sizes = with_items(operation_.sizes)}, {x_[0].aligned(rank_)});
      case Op::transpose:
        return of_transpose();
      case Op::concatenate:
        return along_axes(1, items_.arranged(x_, Mask(x_.size(), true)));
      case Op::gather:
      case Op::scatter:
      case Op::scatter_reduce:
      case Op::dynamic_slice:
      case Op::update_slice:
        return of_indexed_move();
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
        internal_error("an op has no rule for vmap");
    }
  }

 private:
  [[nodiscard]] Expr first() const { return x_.front().expr; }
  [[nodiscard]] Shape with_items(const Shape& shape) const { return joined(Shape{items_.count}, shape); }

  // An operand with an axis for the items, which has length 1 if they share it.
  [[nodiscard]] Expr stretchable(std::size_t operand) const {
    return x_[operand].mapped ? x_[operand].expr : unsqueeze(x_[operand].expr, {0});
  }

  [[nodiscard]] Exprs all_aligned() const {
    Exprs operands;
    for (const PerItem& operand : x_) operands.push_back(operand.aligned(rank_));
    return operands;
  }

  [[nodiscard]] Expr broadcasting() const { return op(operation_, all_aligned()); }

  // For an op whose first `count` ints are axes.
  [[nodiscard]] Expr along_axes(std::size_t count, const Exprs& operands) const {
    Operation shifted = operation_;
    for (std::int64_t& axis : std::span(shifted.ints).first(count)) ++axis;
    return op(std::move(shifted), operands);
  }

  // For what no op does to a whole batch.
  [[nodiscard]] Expr item_by_item() const {
    Builder step = autodiff::region_builder(items_.builder);
    Exprs outer;
    Exprs inner(x_.size());
    LoopLayout layout;
    for (const bool is_sequence : {true, false}) {
      for (std::size_t i = 0; i < x_.size(); ++i) {
        if (x_[i].mapped != is_sequence) continue;
        outer.push_back(x_[i].expr);
        inner[i] = {step, step.parameter({x_[i].expr.dtype(), x_[i].shape()})};
        layout.sequences += is_sequence ? 1 : 0;
      }
    }
    const Value result = op(operation_, inner).value();
    return op(layout.operation(items_.count, std::move(step).finish({result})), outer);
  }

  [[nodiscard]] Expr of_transpose() const {
    autodiff::AxisList order{0};
    for (const std::int64_t axis : operation_.ints) order.push_back(axis + 1);
    return transpose(first(), std::move(order));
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
          !slices   ? stretchable(1 + i)
          : !differ ? x_[1 + i].expr
                    : slice_positions(1 + i, axis, writes ? x_.back().shape()[axis] : operation_.sizes[i]));
    }
    if (writes) operands.push_back(items_.mapped(x_.back()));
    if (!slices || !differ) return along_axes(1, operands);
    return writes ? op(ScatterLayout{.axis = axes.first + 1}.operation(Op::scatter), operands)
                  : op({.op = Op::gather, .ints = {axes.first + 1, 0}}, operands);
  }

  // The items' vectors become the rows of one product with the matrix that they share.
  [[nodiscard]] Expr of_matmul() const {
    if (rank_ != 2 || x_[0].mapped || x_[1].expr.extent(-1) != 1) return broadcasting();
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
    if (!x_[1].mapped && !x_[2].mapped) return broadcasting();
    const DType dtype = first().dtype();
    const auto widened = [&](Expr x) { return is_half(dtype) ? cast(x, f32) : x; };
    const Expr x = widened(first());
    Exprs operands{x, x.filled(1, x_[1].shape())};
    if (has_bias) operands.push_back(x.filled(0, x_[1].shape()));
    operands.push_back(x_.back().expr);
    const Expr scaled = op(operation_, operands) * widened(x_[1].aligned(rank_));
    return cast(has_bias ? scaled + widened(x_[2].aligned(rank_)) : scaled, dtype);
  }

  // A mask cannot add an axis to the scores.
  [[nodiscard]] Expr of_attention() const {
    Exprs operands = all_aligned();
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

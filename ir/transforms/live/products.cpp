// A product sums dead terms with live ones, so masking its result is not enough. What is not finite in
// the other operand, the *factor*, must be kept from the dead elements.
#include "ir/conv.h"
#include "ir/index.h"
#include "ir/scatter.h"
#include "ir/transforms/cotangents.h"
#include "ir/transforms/live/masks.h"

namespace weft::ir::autodiff {
namespace {

// A smaller matmul runs as a sum of products anyway, and can mask each.
constexpr double least_tiled_terms = 16 * 16 * 16;

// `mask` for a batch of matrices that `factor` broadcasts to, without the axes that it is broadcast along.
Expr narrowed_to(Expr factor, Expr mask) {
  if (!mask) return mask;
  const int lead = mask.rank() - factor.rank();
  AxisList shared;
  for (int axis = 0; axis < mask.rank() - 2; ++axis) {
    if (axis < lead || factor.extent(axis - lead) == 1) shared.push_back(axis);
  }
  mask = any_along(mask, shared);
  if (!mask || lead <= 0) return mask;
  const Shape shape = mask.shape();
  return reshape(mask, {shape.begin() + lead, shape.end()});
}

// The mask of the elements of `factor` that no `where` has made 0, as it does to the weights that attention
// hides.
Expr support_of(Expr factor) {
  Builder& builder = factor.builder();
  const Node* maker = builder.graph().producer(factor.value());
  if (maker == nullptr) return {};
  const Node node = *maker;  // A copy, since the graph grows.
  const Exprs operands = exprs_of(builder, node.operands);
  if (node.op() == Op::where && is_zeros(builder.graph(), node.operands.back()))
    return with_rank(operands.front(), factor.rank());
  if (node.kind() != OpKind::view) return {};
  return moved_mask(node.operation, {operands.front(), true, support_of(operands.front())}, factor.shape());
}

// A matmul of a linear operand and a factor.
class Product {
 public:
  explicit Product(const TrackedValues& operands)
      : is_left_(operands[0].linear),
        x_(operands[is_left_ ? 0 : 1]),
        factor_(operands[is_left_ ? 1 : 0]),
        inner_(x_.value.rank() - (is_left_ ? 1 : 2)),
        outer_(x_.value.rank() - (is_left_ ? 2 : 1)) {}

  [[nodiscard]] Tracked add() const {
    const Expr support = support_of(factor_.value);
    const bool is_partly_live = varies(x_.live, inner_);
    const Expr live = aligned(any_live(x_, {inner_}), std::max(x_.value.rank(), factor_.value.rank()));
    const Expr reached = support && is_partly_live ? both(live, reached_through(support)) : live;
    if ((support || is_partly_live) && asymptotic(x_.value.extent(outer_) * factor_.value.extent(-2) *
                                                  factor_.value.extent(-1)) < least_tiled_terms)
      return {term_by_term(support), true, reached};
    if (!x_.live) return {multiply(x_.value, factor_.value), true, live};
    if (!is_partly_live) return masked(multiply(x_.value, factor_.value), live);
    return support ? masked(of_live_part(), reached) : Tracked{of_live_part(), true, live};
  }

 private:
  // The rows or columns of the result in which the factor's `support` meets anything live.
  [[nodiscard]] Expr reached_through(Expr support) const {
    const Expr meets = both(support, matrix_transpose(any_along(x_.live, {outer_})));
    return aligned(any_along(meets, {meets.rank() - (is_left_ ? 2 : 1)}),
                   std::max(x_.value.rank(), factor_.value.rank()));
  }

  [[nodiscard]] Expr of_live_part() const {
    // Masked weights would be copied for each step of a loop, and for each item of a vmap.
    if (factor_.fixed) return of_finite(factor_.value);
    const Expr used = narrowed_to(factor_.value, matrix_transpose(any_along(x_.live, {outer_})));
    const Expr factor = masked(factor_.value, used).value;
    return varies(x_.live, outer_) ? of_finite(factor) : multiply(x_.value, factor);
  }

  [[nodiscard]] Expr multiply(Expr x, Expr factor) const {
    return is_left_ ? matmul(x, factor) : matmul(factor, x);
  }

  [[nodiscard]] Expr term_by_term(Expr support) const {
    const auto spread = [](Expr x, bool is_left) {
      return x ? unsqueeze(x, {x.rank() - (is_left ? 0 : 2)}) : x;
    };
    const Expr left = spread(x_.value, is_left_);
    const Expr terms = left * spread(factor_.value, !is_left_);
    return sum(where(both(spread(x_.live, is_left_), spread(support, !is_left_)), terms, 0),
               {terms.rank() - 2});
  }

  // The factor loses all that is not finite, and a live element that would have met such a number becomes
  // NaN.
  [[nodiscard]] Expr of_finite(Expr factor) const {
    const Expr finite = is_finite(factor);
    const Expr spoilt = any_along(~finite, {factor.rank() - (is_left_ ? 1 : 2)});
    const Expr meets = both(x_.live, matrix_transpose(spoilt));
    const Expr marked = x_.value * where(meets, factor.filled(not_a_number), 1);
    return multiply(marked, where(finite, factor, 0));
  }

  bool is_left_;
  Tracked x_;
  Tracked factor_;
  int inner_;  // The axes of `x_`.
  int outer_;
};

// Substitution goes from a live row to all rows after it. The others are solved with the identity.
Tracked add_solve(const Operation& solve, Expr matrix, const Tracked& x) {
  const int rank = std::max(matrix.rank(), x.value.rank());
  const int axis = x.value.rank() - 2;
  if (solve.op != Op::solve_triangular || !varies(x.live, axis))
    return masked(op(solve, {matrix, x.value}), aligned(any_along(x.live, {axis}), rank));
  const Size count = matrix.extent(-1);
  const Expr rows = matrix.positions(count, 0, 2);
  const Expr turns = solve.lower() ? rows : -rows;
  const Expr first = op({.op = Op::reduce_min, .ints = {axis}}, {where(x.live, turns, rows.integer(count))});
  const Expr live = less_equal(unsqueeze(first, {axis}), turns);
  const Expr used = narrowed_to(matrix, any_along(live, {axis + 1}));
  const Expr identity = cast(equal(rows, matrix_transpose(rows)), matrix.dtype());
  return masked(op(solve, {where(both(used, matrix_transpose(used)), matrix, identity), x.value}),
                with_rank(live, rank));
}

// The mask of the elements of `filters` that are no padding. The gradient of a strided conv pads them.
Expr real_taps(Expr filters) {
  Builder& builder = filters.builder();
  if (is_zeros(builder.graph(), filters.value())) return flags(builder, false, filters.shape());
  const Node* maker = builder.graph().producer(filters.value());
  if (maker == nullptr || (maker->kind() != OpKind::view && maker->op() != Op::concatenate)) return {};
  const Node node = *maker;  // A copy, since the graph grows.
  Exprs pieces;
  bool is_padded = false;
  for (const Expr operand : exprs_of(builder, node.operands)) {
    const Expr taps = real_taps(operand);
    is_padded = is_padded || taps;
    pieces.push_back(taps ? taps : flags(builder, true, operand.shape()));
  }
  return is_padded ? op(node.operation, pieces) : Expr();
}

class Convolution {
 public:
  Convolution(const Operation& conv, const TrackedValues& operands)
      : layout_(ConvLayout::of(conv)), images_(operands[0]), filters_(operands[1]) {}

  [[nodiscard]] Tracked of_images() const {
    Expr used = any_along(images_.live, {0, 2, 3});
    if (varies(used, 1)) {
      const Size channels = filters_.value.extent(1);
      used = for_channels(reshape(used, {layout_.groups, channels, 1, 1}), 0, filters_.value.extent(0));
    }
    const Expr value = op(layout_.operation(), {images_.value, masked(filters_.value, used).value});
    return masked(value, for_channels(reached_pixels(), 1, value.extent(1)));
  }

  [[nodiscard]] Tracked of_filters() const {
    const Shape result = op(layout_.operation(), {images_.value, filters_.value}).shape();
    Expr used = in_groups(filters_.live, 0);
    if (varies(used, 0) || varies(used, 1)) {
      used = broadcast(used, {layout_.groups, filters_.value.extent(1), used.extent(2), used.extent(3)});
      used = unsqueeze(merge_axes(used, 0, 1), {0});
    }
    for (const int axis : {2, 3}) {
      if (varies(used, axis)) used = pixels_under(used, axis, result[axis]);
    }
    return masked(op(layout_.operation(), {masked(images_.value, used).value, filters_.value}),
                  move_axis(any_live(filters_, {1, 2, 3}), 0, 1));
  }

 private:
  // From a flag for each channel to one for each group.
  [[nodiscard]] Expr in_groups(Expr mask, int axis) const {
    if (!varies(mask, axis)) return mask;
    const Expr any = any_along(split_groups(mask, axis, layout_.groups), {axis + 1});
    return any ? merge_axes(any, axis, axis + 1) : any;
  }

  // And back, to `count` channels.
  [[nodiscard]] Expr for_channels(Expr mask, int axis, const Size& count) const {
    if (!varies(mask, axis) || mask.extent(axis) == count) return mask;
    Shape shape = mask.shape();
    shape.insert(shape.begin() + axis + 1, floor_div(count, layout_.groups));
    return merge_axes(broadcast(unsqueeze(mask, {axis + 1}), std::move(shape)), axis, axis + 1);
  }

  // A conv of the mask, with one channel for each group, counts the live pixels in each window.
  [[nodiscard]] Expr reached_pixels() const {
    const Tracked pixels{images_.value, true, in_groups(images_.live, 1)};
    const Expr taps = any_along(real_taps(filters_.value), {1});
    if (!taps && !varies(pixels.live, 2) && !varies(pixels.live, 3)) return pixels.live;
    ConvLayout layout = layout_;
    if (!varies(pixels.live, 1)) layout.groups = 1;
    Shape shape = images_.value.shape();
    shape[0] = varies(pixels.live, 0) ? shape[0] : 1;
    shape[1] = layout.groups;
    const Expr mask = cast(mask_of(pixels, shape), f32);
    const Shape window{layout.groups, 1, filters_.value.extent(2), filters_.value.extent(3)};
    return less(0, op(layout.operation(), {mask, taps ? cast(taps, f32) : mask.filled(1, window)}));
  }

  // The pixels along `axis` that the live `taps` meet in any of `windows`.
  [[nodiscard]] Expr pixels_under(Expr taps, int axis, const Size& windows) const {
    const Slide& slide = layout_.slides[axis - 2];
    const Expr starts = taps.positions(windows, axis, 5) * taps.integer(slide.stride);
    const Expr offsets = taps.positions(taps.extent(axis), axis + 1, 5) * taps.integer(slide.dilation);
    Shape padded = taps.shape();
    padded[axis] = images_.value.extent(axis) + 2 * slide.padding;
    Shape pairs = taps.shape();
    pairs.insert(pairs.begin() + axis, windows);
    const Expr met = op(ScatterLayout{axis, Combine::max}.operation(Op::scatter),
                        {flags(taps.builder(), false, padded), merge_axes(starts + offsets, axis, axis + 1),
                         merge_axes(broadcast(unsqueeze(taps, {axis}), std::move(pairs)), axis, axis + 1)});
    return slice(met, axis, slide.padding, images_.value.extent(axis));
  }

  ConvLayout layout_;
  Tracked images_;
  Tracked filters_;
};

}  // namespace

Tracked add_product(const Operation& operation, const TrackedValues& operands) {
  if (operation.op == Op::matmul) return Product(operands).add();
  if (operation.op != Op::conv) return add_solve(operation, operands[0].value, operands[1]);
  const Convolution conv(operation, operands);
  return operands[0].linear ? conv.of_images() : conv.of_filters();
}

}  // namespace weft::ir::autodiff

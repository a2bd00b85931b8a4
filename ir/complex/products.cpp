// The ops that fold complex products.
#include <algorithm>

#include "ir/complex/parts.h"
#include "ir/scatter.h"

namespace weft::ir::formula {
namespace {

// A narrower or shallower matmul is a sum of products, in which the four real ones fuse.
constexpr double least_side_of_one_product = 8;

Expr in_rows_of_pairs(Parts z) { return merge_axes(pairs_of(z), z.re.rank() - 1, z.re.rank()); }
Parts from_rows_of_pairs(Expr x, const Size& columns) {
  return parts_of(split_axis(x, x.rank() - 1, columns, 2));
}

// A row of pairs, [re, im, re, im, ...], times the rows of b and of i b in turn is a row of pairs again. So
// one real matmul reads `a` and writes the result where they lie, and only `b` is rearranged.
Parts with_doubled_right(Parts a, Parts b) {
  const int depth = b.re.rank() - 2;
  const auto rows = [&](Parts z) { return unsqueeze(in_rows_of_pairs(z), {depth + 1}); };
  const Expr doubled = merge_axes(concatenate({rows(b), rows({-b.im, b.re})}, depth + 1), depth, depth + 1);
  return from_rows_of_pairs(matmul(in_rows_of_pairs(a), doubled), b.re.extent(-1));
}

// One real matmul gives real(a) b above imag(a) b. It reads `b` where it lies, so weights are packed only
// once.
Parts with_stacked_left(Parts a, Parts b) {
  const Size rows = a.re.extent(-2);
  const Expr both = matmul(concatenate({a.re, a.im}, a.re.rank() - 2), in_rows_of_pairs(b));
  const auto half = [&](const Size& start) {
    return from_rows_of_pairs(slice(both, both.rank() - 2, start, rows), b.re.extent(-1));
  };
  const Parts upper = half(0);
  const Parts lower = half(rows);
  return {upper.re - lower.im, upper.im + lower.re};
}

}  // namespace

Parts complex_contraction(const Operation& operation, Parts a, Parts b) {
  if (is_zero_part(a.im)) a.im = {};
  if (is_zero_part(b.im)) b.im = {};
  const double depth = nominal(b.re.extent(-2));
  const double columns = nominal(b.re.extent(-1));
  if (operation.op == Op::matmul && a.im && b.im && std::min(depth, columns) >= least_side_of_one_product) {
    // Whichever moves fewer elements. One of the right operand is packed four times.
    const bool is_tall = nominal(a.re.extent(-2)) * (depth + 2 * columns) > 4 * depth * columns;
    return is_tall ? with_doubled_right(a, b) : with_stacked_left(a, b);
  }
  const auto times = [&](Expr x, Expr y) { return op(operation, {x, y}); };
  const Expr re = times(a.re, b.re) - times(a.im, b.im);
  return {re, or_zeros(times(a.re, b.im) + times(a.im, b.re), re)};
}

Parts complex_product(Parts z, const AxisList& axes) {
  const auto count = static_cast<int>(axes.size());
  if (count == 0) return z;
  for (Expr* factors : {&z.re, &z.im}) {
    for (int i = 0; i < count; ++i) *factors = move_axis(*factors, static_cast<int>(axes[i]), i);
    *factors = merge_axes(*factors, 0, count - 1);
  }
  const Shape shape = part(z.re.shape(), 1);
  const auto step = [](const Exprs& x) {
    const Parts product = Parts{x[0], x[1]} * Parts{x[2], x[3]};
    return Exprs{product.re, product.im};
  };
  const Exprs product = add_scan({.carries = 2, .sequences = 2}, z.re.extent(0),
                                 {z.re.filled(1, shape), z.re.filled(0, shape), z.re, z.im}, step);
  return {product[0], product[1]};
}

// Each part of a product needs both parts of the one before, so the updates take their turns in a loop.
Parts complex_scattered_product(int axis, Parts self, Expr index, Parts updates) {
  const Shape shape = updates.re.shape();
  const auto in_turn = [&](Expr x) { return move_axis(unsqueeze(broadcast(x, shape), {axis + 1}), axis, 0); };
  const auto step = [axis](const Exprs& x) {
    const auto old = [&](Expr table) { return reached_by(table, axis, x[2], x[2].shape()); };
    const Parts product = Parts{old(x[0]), old(x[1])} * Parts{x[3], x[4]};
    const Operation overwrite = ScatterLayout{axis}.operation(Op::scatter);
    return Exprs{op(overwrite, {x[0], x[2], product.re}), op(overwrite, {x[1], x[2], product.im})};
  };
  const Exprs result =
      add_scan({.carries = 2, .sequences = 3}, shape[axis],
               {self.re, self.im, in_turn(index), in_turn(updates.re), in_turn(updates.im)}, step);
  return {result[0], result[1]};
}

}  // namespace weft::ir::formula

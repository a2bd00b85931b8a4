// The ops that fold complex products.
#include <algorithm>

#include "ir/complex/parts.h"
#include "ir/scatter.h"

namespace weft::ir::formula {
namespace {

// With fewer rows, doubling the right operand costs more than four separate products do.
constexpr double least_rows_of_one_product = 32;
// A smaller product is a sum of products in either form.
constexpr double least_side_of_one_product = 4;

// A row of pairs, [re, im, re, im, ...], times the rows b and i b in turn is a row of pairs again. So one
// real product, twice as deep and as wide, reads and writes complex matrices where they lie.
Parts as_one_product(Parts a, Parts b) {
  const int last = a.re.rank() - 1;
  const int depth = b.re.rank() - 2;
  const auto flattened = [](Expr pairs) { return merge_axes(pairs, pairs.rank() - 2, pairs.rank() - 1); };
  const Exprs rows{flattened(pairs_of(b)), flattened(pairs_of({-b.im, b.re}))};
  const Expr pairs = pairs_behind(a);
  const Expr product =
      pairs
          ? matmul(flattened(pairs),
                   merge_axes(concatenate({unsqueeze(rows[0], {depth + 1}), unsqueeze(rows[1], {depth + 1})},
                                          depth + 1),
                              depth, depth + 1))
          : matmul(concatenate({a.re, a.im}, last), concatenate(rows, depth));
  return parts_of(split_axis(product, product.rank() - 1, b.re.extent(-1), 2));
}

}  // namespace

Parts complex_contraction(const Operation& operation, Parts a, Parts b) {
  if (is_zero_part(a.im)) a.im = {};
  if (is_zero_part(b.im)) b.im = {};
  if (operation.op == Op::matmul && a.im && b.im && nominal(a.re.extent(-2)) >= least_rows_of_one_product &&
      std::min(nominal(b.re.extent(-2)), nominal(b.re.extent(-1))) >= least_side_of_one_product)
    return as_one_product(a, b);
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

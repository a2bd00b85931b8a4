// Each algorithm has two forms. For a small constant side it is straight-line and branch-free, so that in a
// loop it unrolls into registers and runs in lanes across a batch. Otherwise it is a scan with a step of
// O(n^2) for each column, so that neither the graph nor the compile grows with the side.
//
// A matrix and its right side stay apart. One matrix for a batch of right sides is thus factorised once,
// and one that a loop does not change can be factorised before it.
#include <algorithm>
#include <cmath>
#include <optional>

#include "ir/infer.h"
#include "ir/passes/expansions.h"
#include "ir/passes/wide_product.h"

namespace weft::ir::formula {
// A namespace of its own, since its names are short.
namespace factorisation {
namespace {

// ---- Batches of matrices. A row, a column or an element keeps both axes, so it broadcasts against its
// matrix. Positions are integers as wide as the elements, so both fill the same lanes. ----

// Axes, counted from the end.
constexpr int rows = -2;
constexpr int columns = -1;
// The straight-line code grows with the cube of the side.
constexpr std::int64_t largest_unrolled_side = 8;

// The side of `a`, if its code is to be straight-line.
std::optional<int> unrolled_side(Expr a) {
  const Size side = a.extent(rows);
  if (!side.is_constant() || side == 0 || side.constant() > largest_unrolled_side) return std::nullopt;
  return static_cast<int>(side.constant());
}

DType position_type(Expr x) { return x.dtype() == f64 ? i64 : i32; }
Expr positions(Expr x, int axis) { return x.positions(x.extent(axis), 0, -axis, position_type(x)); }
Expr at(Expr x, int axis, int position) { return slice(x, x.rank() + axis, position, 1); }
Expr rest(Expr x, int axis) { return slice(x, x.rank() + axis, 1, x.extent(axis) - 1); }
Expr join(const Exprs& pieces, int axis) { return concatenate(pieces, pieces.front().rank() + axis); }
Expr reduce_rows(Op reduction, Expr x) { return reduce_keeping(reduction, x, {x.rank() + rows}); }

Expr at(Expr x, int axis, Expr position) {
  return op({.op = Op::dynamic_slice, .ints = {x.rank() + axis}, .sizes = {1}}, {x, cast(position, i64)});
}

Expr with_row(Expr x, Expr position, Expr row) {
  return op({.op = Op::update_slice, .ints = {x.rank() + rows}}, {x, cast(position, i64), row});
}

// In each matrix, the row at that matrix's own position.
Expr own_row(Expr x, Expr chosen) {
  return taken(x, x.rank() + rows, with_rank(cast(chosen, i64), x.rank()));
}

// The shape that `a` and `b` broadcast to off their last two axes, followed by those of `b`.
Shape batched_like(Expr a, Expr b) {
  Type batch = a.type();
  batch.shape.end()[columns] = batch.shape.end()[rows] = 1;
  const Type other = b.type();
  return broadcast_shapes(std::array<const Type*, 2>{&batch, &other}, a.builder().guards());
}

// The rows of `x` as a sequence for a loop, and the way back.
Expr unstack_rows(Expr x) { return unsqueeze(move_axis(x, x.rank() + rows, 0), {x.rank() + columns}); }

Expr stack_rows(Expr sequence) {
  const int last = sequence.rank() - 1;
  return move_axis(merge_axes(sequence, last - 1, last), 0, last - 2);
}

// A scan on `operands`, which are its carries and then its sequences. `step` also gets its position, last.
Exprs loop(const Size& steps, int carries, Exprs operands, bool reverse, const RegionBody& step) {
  operands.push_back(operands.front().positions(steps, 0, 1, position_type(operands.front())));
  return add_scan({carries, static_cast<int>(operands.size()) - carries, reverse}, steps, operands, step);
}

// ---- Substitution ----

struct Triangle {
  bool lower = false;
  bool unit_diagonal = false;
};

// `entry` gives single elements of the triangle, and `solution` starts as the rows of the right side.
Expr substitute_unrolled(const std::function<Expr(int, int)>& entry, Exprs solution, Triangle triangle) {
  const int side = static_cast<int>(solution.size());
  const auto in_order = [&](int step) { return triangle.lower ? step : side - 1 - step; };
  for (int step = 0; step < side; ++step) {
    const int i = in_order(step);
    // The row that was found last comes last, so that the other terms do not wait for it.
    for (int earlier = 0; earlier < step; ++earlier)
      solution[i] = solution[i] - entry(i, in_order(earlier)) * solution[in_order(earlier)];
    if (!triangle.unit_diagonal) solution[i] = solution[i] / entry(i, i);
  }
  return join(solution, rows);
}

// The same from two sequences of rows. `shape` is that of the solution.
Expr substitute_in_loop(Expr equations, Expr rights, const Shape& shape, Triangle triangle) {
  const auto step = [triangle](const Exprs& arguments) {
    const Expr solution = arguments[0];
    const Expr weights = matrix_transpose(arguments[1]);
    const Expr i = arguments.back();
    const Expr each = positions(solution, rows);
    const Expr is_known = triangle.lower ? less(each, i) : less(i, each);
    const Expr row = arguments[2] - reduce_rows(Op::reduce_sum, where(is_known, weights, 0) * solution);
    return Exprs{with_row(solution, i, triangle.unit_diagonal ? row : row / at(weights, rows, i))};
  };
  return loop(shape.end()[rows], 1, {rights.filled(0, shape), equations, rights}, !triangle.lower, step)
      .front();
}

Expr solve_triangular(Expr a, Expr b, Triangle triangle) {
  const Shape shape = batched_like(a, b);
  const auto side = unrolled_side(a);
  if (!side) return substitute_in_loop(unstack_rows(a), unstack_rows(b), shape, triangle);
  const Expr batched = broadcast(b, shape);
  Exprs rights;
  for (int i = 0; i < *side; ++i) rights.push_back(at(batched, rows, i));
  return substitute_unrolled([&](int i, int j) { return at(at(a, rows, i), columns, j); }, rights, triangle);
}

// ---- Elimination with partial pivoting. The right side `b` may be empty. ----

// The triangular system that elimination leaves. Unrolled, each list has a value for each row, and a row of
// `upper` starts at the diagonal. From a loop, each has one sequence of whole rows.
struct Echelon {
  Exprs upper;
  Exprs rights;  // Empty if there is no right side.
  Exprs pivots;  // Each is negated if its row was swapped in, so their product is the determinant.
};

// What to divide a column by. Below a pivot of 0 there are only zeros, which a determinant needs to stay so.
// A solution does not, and is spared the wait.
Expr divisor_for(Expr pivot, Expr b) { return b ? pivot : where(equal(pivot, 0), 1, pivot); }

// The position of the first element of `column` that has the greatest magnitude.
Expr choose_pivot_unrolled(Expr column, int height) {
  Expr chosen = column.integer(0, position_type(column));
  Expr greatest = abs(at(column, rows, 0));
  for (int i = 1; i < height; ++i) {
    const Expr magnitude = abs(at(column, rows, i));
    const Expr is_greater = less(greatest, magnitude);
    chosen = where(is_greater, i, chosen);
    greatest = where(is_greater, magnitude, greatest);
  }
  return chosen;
}

// `a` loses a row and a column in each step, and `b` a row, so no arithmetic is wasted.
Echelon eliminate_unrolled(Expr a, Expr b, int side) {
  Echelon echelon;
  for (int height = side; height > 1; --height) {
    const Expr chosen = choose_pivot_unrolled(at(a, columns, 0), height);
    const auto chosen_row = [&](Expr x) {
      Expr row = at(x, rows, 0);
      for (int i = 1; i < height; ++i) row = where(equal(chosen, i), at(x, rows, i), row);
      return row;
    };
    const Expr is_chosen = equal(rest(positions(a, rows), rows), chosen);
    const auto other_rows = [&](Expr x) { return where(is_chosen, at(x, rows, 0), rest(x, rows)); };

    const Expr row = echelon.upper.emplace_back(chosen_row(a));
    const Expr pivot = at(row, columns, 0);
    echelon.pivots.push_back(where(equal(chosen, 0), pivot, -pivot));
    const Expr factors = other_rows(at(a, columns, 0)) / divisor_for(pivot, b);
    a = other_rows(rest(a, columns)) - factors * rest(row, columns);
    if (b) b = other_rows(b) - factors * echelon.rights.emplace_back(chosen_row(b));
  }
  echelon.upper.push_back(a);
  echelon.pivots.push_back(a);
  if (b) echelon.rights.push_back(b);
  return echelon;
}

// The same among the rows from `top` down. With a NaN among them it is `top`, so it always lies inside.
Expr choose_pivot_from(Expr column, Expr top) {
  const Expr each = positions(column, rows);
  const Expr magnitudes = where(less(each, top), -1, abs(column));
  const Expr is_beaten = less(magnitudes, reduce_rows(Op::reduce_max, magnitudes));
  const Expr last = top.integer(column.extent(rows) - 1, top.dtype());
  return reduce_rows(Op::reduce_min, where(is_beaten, last, maximum(each, top)));
}

// A finished row leaves as an output. What later steps make of its place in the carry is never used, so the
// update needs no mask.
Echelon eliminate_in_loop(Expr a, Expr b) {
  const Exprs carries = b ? Exprs{a, b} : Exprs{a};
  const auto step = [&](const Exprs& arguments) {
    const Expr top = arguments.back();
    const Expr column = at(arguments[0], columns, top);
    const Expr chosen = choose_pivot_from(column, top);
    const Expr is_chosen = equal(positions(column, rows), chosen);
    const auto other_rows = [&](Expr x) { return where(is_chosen, at(x, rows, top), x); };
    const Expr pivot = own_row(column, chosen);
    const Expr factors = other_rows(column) / divisor_for(pivot, b);

    Exprs next;
    Exprs outputs{where(equal(chosen, top), pivot, -pivot)};
    for (const Expr x : std::span(arguments).first(carries.size()))
      next.push_back(other_rows(x) - factors * outputs.emplace_back(own_row(x, chosen)));
    return joined(next, outputs);
  };
  const int count = static_cast<int>(carries.size());
  const Exprs outputs = part(loop(a.extent(rows), count, carries, false, step), count);
  return {.upper = {outputs[1]}, .rights = part(outputs, 2), .pivots = {outputs[0]}};
}

Expr solve_square(Expr a, Expr b) {
  const Shape shape = batched_like(a, b);
  const Expr batched = broadcast(b, shape);
  if (const auto side = unrolled_side(a)) {
    const Echelon echelon = eliminate_unrolled(a, batched, *side);
    return substitute_unrolled([&](int i, int j) { return at(echelon.upper[i], columns, j - i); },
                               echelon.rights, {});
  }
  const Echelon echelon = eliminate_in_loop(a, batched);
  return substitute_in_loop(echelon.upper.front(), echelon.rights.front(), shape, {});
}

// ---- Determinants ----

// The signed pivots of `a`, in f64. That is range enough for the elements of a narrower type. In an f64
// matrix, rows far from 1 are scaled first, since the quotient of two could underflow.
class Pivots {
 public:
  explicit Pivots(Expr a) : side_(unrolled_side(a)), is_narrow_(a.dtype() != f64) {
    a = cast(a, f64);
    exponent_ = a.filled(0);
    if (!is_narrow_) a = with_rows_scaled(a);
    pieces_ = side_ ? eliminate_unrolled(a, {}, *side_).pivots
                    : Exprs{stack_rows(eliminate_in_loop(a, {}).pivots.front())};
  }

  // The determinant, as a matrix of one element.
  [[nodiscard]] Expr product() const {
    if (side_ && is_narrow_) return reduce(Op::reduce_prod, std::identity());
    const auto step = [](const Exprs& arguments) {
      const Wide next = wide_product({arguments[0], arguments[1]}, to_wide(arguments[2]));
      return Exprs{next.mantissa, next.exponent};
    };
    const Expr column = pieces_.front();
    Shape one = column.shape();
    one.end()[rows] = 1;
    Exprs total{column.filled(1, one), broadcast(exponent_, one)};
    if (side_) {
      for (const Expr pivot : pieces_) total = step({total[0], total[1], pivot});
    } else {
      total = loop(column.extent(rows), 2, {total[0], total[1], unstack_rows(column)}, false, step);
    }
    return from_wide({total[0], total[1]});
  }

  // Its sign and the logarithm of its magnitude, as a row.
  [[nodiscard]] Expr sign_and_logarithm() const {
    const Expr sign = reduce(Op::reduce_prod, [](Expr pivot) {
      return where(less(pivot, 0), -1, where(less(0, pivot), 1, pivot));
    });
    const Expr scaled = reduce(Op::reduce_sum, [](Expr pivot) { return log(abs(pivot)); });
    // Adding 0 turns -0 into 0.
    return join({sign + 0, scaled + exponent_ * std::log(wide_base)}, columns);
  }

 private:
  // The reduction of `term` of each, as a matrix of one element.
  [[nodiscard]] Expr reduce(Op reduction, const std::function<Expr(Expr)>& term) const {
    Expr total = term(pieces_.front());
    if (!side_) return reduce_rows(reduction, total);
    for (const Expr pivot : std::span(pieces_).subspan(1))
      total = op(combiner(reduction), {total, term(pivot)});
    return total;
  }

  // A row that also has tiny elements is not scaled down, which would lose them.
  Expr with_rows_scaled(Expr a) {
    const Expr magnitudes = abs(matrix_transpose(a));
    const Expr is_tiny = less(0, magnitudes) & less(magnitudes, 0x1p-400);
    const Expr largest = reduce_rows(Op::reduce_max, magnitudes);
    const Expr size = where(reduce_rows(Op::reduce_max, is_tiny), minimum(largest, 1), largest);
    const Wide unit = wide_unit_for(matrix_transpose(size));
    exponent_ = reduce_rows(Op::reduce_sum, unit.exponent);
    return a * unit.mantissa;
  }

  std::optional<int> side_;
  bool is_narrow_;
  Expr exponent_;  // Of the power of wide_base that the scaling took out.
  Exprs pieces_;
};

// ---- Cholesky. It finds the transposed factor, row by row. ----

// Row `i`, from the matrix's own less what the earlier rows account for. `pivot` is its element `i`.
Expr cholesky_row(Expr residue, Expr pivot, const Arg& i) {
  const Expr root = sqrt(pivot);
  const Expr diagonal = where(less(0, pivot), root, not_a_number);
  const Expr each = positions(residue, columns);
  const Expr up_to_diagonal = where(equal(each, i), diagonal, 0);
  return where(less(i, each), residue / root, up_to_diagonal);
}

Expr cholesky_unrolled(Expr a, int side) {
  Exprs factor;
  for (int i = 0; i < side; ++i) {
    Expr residue = at(a, rows, i);
    for (const Expr earlier : factor) residue = residue - at(earlier, columns, i) * earlier;
    factor.push_back(cholesky_row(residue, at(residue, columns, i), i));
  }
  return join(factor, rows);
}

Expr cholesky_in_loop(Expr a) {
  const auto step = [](const Exprs& arguments) {
    const Expr factor = arguments[0];  // Its rows from i down are still 0.
    const Expr i = arguments.back();
    const Expr residue = arguments[1] - reduce_rows(Op::reduce_sum, at(factor, columns, i) * factor);
    return Exprs{with_row(factor, i, cholesky_row(residue, at(residue, columns, i), i))};
  };
  return loop(a.extent(rows), 1, {a.zeros(), unstack_rows(a)}, false, step).front();
}

}  // namespace
}  // namespace factorisation

Expr expand_factorisation(const Operation& operation, const Exprs& operands) {
  using namespace factorisation;
  const Expr a = operands.front();
  const Shape batch = part(a.shape(), 0, a.rank() - 2);
  if (operation.op == Op::solve) return solve_square(a, operands[1]);
  if (operation.op == Op::solve_triangular)
    return solve_triangular(a, operands[1], {operation.lower(), operation.unit()});
  if (operation.op == Op::det) return reshape(factorisation::Pivots(a).product(), batch);
  if (operation.op == Op::slogdet)
    return reshape(factorisation::Pivots(a).sign_and_logarithm(), joined(batch, Shape{2}));
  const Expr turned = matrix_transpose(a);
  const auto side = unrolled_side(a);
  return matrix_transpose(side ? cholesky_unrolled(turned, *side) : cholesky_in_loop(turned));
}

}  // namespace weft::ir::formula

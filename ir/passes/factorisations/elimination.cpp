// Elimination with partial pivoting. A matrix and its right side stay apart. One matrix for a batch of right
// sides is thus factorised once, and one that a loop does not change can be factorised before it.
#include "ir/passes/factorisations/forms.h"
#include "ir/scatter.h"

namespace weft::ir::formula {
namespace factorisation {
namespace {

// Beyond this side, straight-line code that carries a wide right side along is too many kernels.
constexpr std::int64_t largest_side_with_wide_rights = 8;
// A larger matrix lies in memory on any device, where a gather finds a row sooner than selects do.
constexpr std::int64_t most_bytes_in_registers = 1024;

// Below a pivot of 0 there are only zeros, which the factors need to stay so.
Expr divisor_for(Expr pivot) { return where(equal(pivot, 0), 1, pivot); }

// In each matrix, the rows at that matrix's own positions.
Expr own_rows(Expr x, Expr chosen) {
  return taken(x, x.rank() + rows, with_rank(cast(chosen, i64), x.rank()));
}

// The exchange of the first row with the first of those whose element of a column is greatest.
class RowSwap {
 public:
  explicit RowSwap(Expr column)
      : height_(static_cast<int>(column.extent(rows).constant())),
        chosen_(column.integer(0, position_type(column))) {
    Expr greatest = pivot_size(at(column, rows, 0));
    for (int i = 1; i < height_; ++i) {
      const Expr size = pivot_size(at(column, rows, i));
      const Expr is_greater = less(greatest, size);
      chosen_ = where(is_greater, i, chosen_);
      greatest = where(is_greater, size, greatest);
    }
    is_chosen_ = equal(after(positions(column, rows), rows, 1), chosen_);
  }

  [[nodiscard]] Expr chosen() const { return chosen_; }

  [[nodiscard]] Expr first_row(Expr x) const {
    if (provably_at_most(most_bytes_in_registers + 1, x.extent(columns) * (height_ * byte_width(x.dtype()))))
      return own_rows(x, chosen_);
    Expr row = at(x, rows, 0);
    for (int i = 1; i < height_; ++i) row = where(equal(chosen_, i), at(x, rows, i), row);
    return row;
  }

  [[nodiscard]] Expr other_rows(Expr x) const { return where(is_chosen_, at(x, rows, 0), after(x, rows, 1)); }

 private:
  int height_;
  Expr chosen_;
  Expr is_chosen_;  // For each row but the first.
};

// The triangular system that elimination leaves, row by row. A row of `upper` starts at the diagonal.
struct Echelon {
  Exprs upper;
  Exprs rights;  // Empty if there is no right side.
  Exprs signed_pivots;
};

// `a` loses a row and a column in each step, and `b` a row, so no arithmetic is wasted. `b` may be empty.
Echelon eliminate_unrolled(Expr a, Expr b) {
  Echelon echelon;
  while (a.extent(rows) != 1) {
    const Expr column = at(a, columns, 0);
    const RowSwap swap(column);
    const Expr row = echelon.upper.emplace_back(swap.first_row(a));
    const Expr pivot = at(row, columns, 0);
    echelon.signed_pivots.push_back(where(equal(swap.chosen(), 0), pivot, -pivot));
    // A singular matrix has no solution to keep finite, so that is spared the wait.
    const Expr factors = swap.other_rows(column) / (b ? pivot : divisor_for(pivot));
    a = swap.other_rows(after(a, columns, 1)) - factors * after(row, columns, 1);
    if (b) b = swap.other_rows(b) - factors * echelon.rights.emplace_back(swap.first_row(b));
  }
  echelon.upper.push_back(a);
  echelon.signed_pivots.push_back(a);
  if (b) echelon.rights.push_back(b);
  return echelon;
}

// The rows below a pivot `row` after the step for column `i`, with their `factors` in that column.
Expr eliminated(Expr below, Expr row, Expr factors, const Arg& i) {
  const Expr each = positions(below, columns);
  return where(less(i, each), below - factors * row, where(equal(each, i), factors, below));
}

Expr first_order(Expr a) { return broadcast(positions(a, rows), with_last_axes(a, {a.extent(rows), 1})); }

// Each form of lu gives the factors, and the swaps and the order as columns.
Exprs lu_unrolled(Expr a) {
  const std::int64_t steps = min(a.extent(rows), a.extent(columns)).constant();
  Expr order = first_order(a);
  Exprs finished;
  Exprs swaps;
  Exprs origins;
  for (int i = 0; i < steps; ++i) {
    const Expr column = at(a, columns, i);
    const RowSwap swap(column);
    const Expr row = finished.emplace_back(swap.first_row(a));
    swaps.push_back(broadcast(swap.chosen() + i, with_last_axes(a, {1, 1})));
    origins.push_back(swap.first_row(order));
    a = eliminated(swap.other_rows(a), row, swap.other_rows(column) / divisor_for(at(row, columns, i)), i);
    order = swap.other_rows(order);
  }
  return {join(joined(finished, Exprs{a}), rows), join(swaps, rows),
          join(joined(origins, Exprs{order}), rows)};
}

// The first greatest among the rows from `top` down. With a NaN among them it is `top`, so it always lies
// inside.
Expr choose_pivot_from(Expr column, Expr top) {
  const Expr each = positions(column, rows);
  const Expr sizes = where(less(each, top), -1, pivot_size(column));
  const Expr is_beaten = less(sizes, reduce_rows(Op::reduce_max, sizes));
  const Expr last = top.integer(column.extent(rows) - 1, top.dtype());
  return reduce_rows(Op::reduce_min, where(is_beaten, last, maximum(each, top)));
}

// For a panel whose diagonal begins in row `first`. The rows above that stay as they are.
Exprs lu_in_loop(Expr panel, Expr first, const Size& steps) {
  const auto step = [](const Exprs& arguments) {
    const Expr a = arguments[0];
    const Expr order = arguments[1];
    const Expr top = arguments[2];
    const Expr i = arguments.back();
    const Expr column = at(a, columns, i);
    const Expr chosen = choose_pivot_from(column, top);
    const Expr each = positions(a, rows);
    const auto other_rows = [&](Expr x) { return where(equal(each, chosen), at(x, rows, top), x); };
    const auto put_together = [&](Expr above, Expr row, Expr below) {
      return where(less(top, each), below, where(equal(each, top), row, above));
    };
    const Expr row = own_rows(a, chosen);
    const Expr factors = other_rows(column) / divisor_for(own_rows(column, chosen));
    return Exprs{put_together(a, row, eliminated(other_rows(a), row, factors, i)),
                 put_together(order, own_rows(order, chosen), other_rows(order)), chosen};
  };
  const Expr tops = first + panel.positions(steps, 0, 1, first.dtype());
  const Exprs last = loop(steps, 2, {panel, first_order(panel), tops}, false, step);
  return {last[0], stack_rows(last[2]), last[1]};
}

// The padding is zeros, which are never swapped in.
Exprs lu_in_panels(Expr a, std::int64_t width) {
  const auto step = [width](const Exprs& arguments) {
    const Expr top = arguments.back() * static_cast<double>(width);
    const Expr end = top + static_cast<double>(width);
    const Exprs of_panel = lu_in_loop(at(arguments[0], columns, top, width), top, width);
    const Expr panel = of_panel[0];
    const Expr swapped = own_rows(arguments[0], of_panel[2]);
    const Expr beside = at(swapped, rows, top, width);
    const Expr upper = substitute(at(panel, rows, top, width), beside, unit_lower_triangle);
    const Expr is_right = less_equal(end, positions(swapped, columns));
    const Expr is_open = is_right & less_equal(end, positions(swapped, rows));
    const Expr updated = where(is_open, swapped - matmul(panel, upper), swapped);
    return Exprs{
        with_part(with_part(updated, rows, top, where(is_right, upper, beside)), columns, top, panel),
        own_rows(arguments[1], of_panel[2]), of_panel[1]};
  };
  const Size height = a.extent(rows);
  const Size length = a.extent(columns);
  const Expr whole = padded(padded(a, rows, width), columns, width);
  const Exprs last = loop(ceil_div(min(height, length), width), 2, {whole, first_order(whole)}, false, step);
  const int axis = a.rank() + rows;
  const Expr swaps = merge_axes(move_axis(last[2], 0, axis), axis, axis + 1);
  return {corner_of(last[0], height, length), corner_of(swaps, min(height, length), 1),
          corner_of(last[1], height, 1)};
}

Expr inverse_order(Expr order) {
  const int axis = order.rank() - 1;
  const Expr places = broadcast(order.positions(order.extent(axis)), order.shape());
  return op(ScatterLayout{axis}.operation(Op::scatter), {places, order, places});
}

}  // namespace

Exprs signed_pivots_unrolled(Expr a) { return eliminate_unrolled(a, {}).signed_pivots; }

Expr solve_square(Expr a, Expr b) {
  if (!unrolls(a) || (a.extent(rows).constant() > largest_side_with_wide_rights && !runs_by_item({a, b})))
    return solve_by_factors(a, b, expand_factorisation);
  const auto body = [](const Exprs& x) {
    const Echelon echelon = eliminate_unrolled(x[0], broadcast(x[1], solution_shape(x[0], x[1])));
    return Exprs{substitute_unrolled([&](int i, int j) { return at(echelon.upper[i], columns, j - i); },
                                     echelon.rights, upper_triangle)};
  };
  return straight_line({a, b}, body).front();
}

Exprs factorise_lu(Expr a) {
  const auto width = panel_width(a);
  Exprs results = unrolls(a) ? straight_line({a}, [](const Exprs& x) { return lu_unrolled(x[0]); })
                  : width
                      ? lu_in_panels(a, *width)
                      : lu_in_loop(a, a.integer(0, position_type(a)), min(a.extent(rows), a.extent(columns)));
  for (Expr& column : std::span(results).subspan(1))
    column = cast(merge_axes(column, a.rank() + rows, a.rank() + columns), i64);
  return results;
}

}  // namespace factorisation

Expr solve_by_factors(Expr a, Expr b, const Factoriser& add) {
  const auto divide = [&](Expr factors, Expr x, Triangle triangle) {
    return add(triangle.operation(), {factors, x}).front();
  };
  const Expr original = untransposed(a);
  const Exprs lu = add({.op = Op::lu}, {original ? original : a});
  if (!original)
    return divide(lu[0], divide(lu[0], rows_in_order(b, lu[2]), unit_lower_triangle), upper_triangle);
  const Expr turned = matrix_transpose(lu[0]);
  return rows_in_order(divide(turned, divide(turned, b, lower_triangle), unit_lower_triangle.turned()),
                       factorisation::inverse_order(lu[2]));
}

}  // namespace weft::ir::formula

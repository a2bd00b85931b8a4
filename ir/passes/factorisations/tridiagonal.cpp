// Elimination with partial pivoting, in O(n). A swap gives the upper factor a second diagonal above its own.
#include "ir/passes/factorisations/forms.h"

namespace weft::ir::formula::factorisation {
namespace {

// The carry is the unfinished equation: its diagonal, the element after that and its right side. A step meets
// it with the next, finishes the one with the greater pivot, and carries on what that leaves of the other.
Exprs eliminate_next(const Exprs& arguments) {
  const Expr zero = arguments[0].zeros();
  const Exprs open{arguments[0], arguments[1], zero, arguments[2]};
  const Exprs next = part(arguments, 3, 4);
  const Expr swaps = less(pivot_size(open[0]), pivot_size(next[0]));
  Exprs finished;
  for (std::size_t i = 0; i < open.size(); ++i) finished.push_back(where(swaps, next[i], open[i]));
  const Expr factor = where(swaps, open[0], next[0]) / finished[0];
  Exprs left;
  for (std::size_t i = 1; i < open.size(); ++i)
    left.push_back(where(swaps, open[i], next[i]) - factor * finished[i]);
  return joined(left, finished);
}

// The carry is the two rows of the solution that were found last.
Exprs substitute_previous(const Exprs& arguments) {
  const Exprs equation = part(arguments, 2, 4);
  const Expr row = (equation[3] - equation[2] * arguments[1] - equation[1] * arguments[0]) / equation[0];
  return {row, arguments[0], arguments[0]};
}

}  // namespace

// It starts from the equation x = 0 for a further unknown, so that no size is a special case.
Expr solve_tridiagonal(Expr diagonals, Expr b) {
  const Size side = b.extent(rows);
  const Expr each = positions(b, rows);
  const Expr before = where(equal(each, 0), 0, at(diagonals, columns, 0));
  const Expr behind = where(equal(each, b.integer(side - 1, each.dtype())), 0, at(diagonals, columns, 2));
  const Shape element = with_last_axes(diagonals, {1, 1});
  Shape row = solution_shape(diagonals, b);
  row.end()[rows] = 1;
  const Exprs forward =
      loop(side, 3,
           {b.filled(1, element), b.filled(0, element), b.filled(0, row), unstack_rows(before),
            unstack_rows(at(diagonals, columns, 1)), unstack_rows(behind), unstack_rows(b)},
           false, eliminate_next);
  const Exprs start{forward[2] / forward[0], b.filled(0, row)};
  return stack_rows(loop(side, 2, joined(start, part(forward, 3)), true, substitute_previous).back());
}

}  // namespace weft::ir::formula::factorisation

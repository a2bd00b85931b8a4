#include "ir/passes/factorisations/forms.h"

namespace weft::ir::formula::factorisation {
namespace {

// With fewer right sides the triangle is read once either way, and panels would only copy it.
constexpr double fewest_blocked_columns = 8;

Expr substitute_in_loop(Expr a, Expr b, Triangle triangle) {
  const auto step = [triangle](const Exprs& arguments) {
    const Expr solution = arguments[0];
    const Expr weights = matrix_transpose(arguments[1]);
    const Expr i = arguments.back();
    const Expr each = positions(solution, rows);
    const Expr is_known = triangle.lower ? less(each, i) : less(i, each);
    const Expr row = arguments[2] - reduce_rows(Op::reduce_sum, where(is_known, weights, 0) * solution);
    return Exprs{with_part(solution, rows, i, triangle.unit_diagonal ? row : row / at(weights, rows, i))};
  };
  return loop(a.extent(rows), 1, {b.filled(0, solution_shape(a, b)), unstack_rows(a), unstack_rows(b)},
              !triangle.lower, step)
      .front();
}

Expr substitute_in_panels(Expr a, Expr b, Triangle triangle, std::int64_t width) {
  const auto step = [&](const Exprs& arguments) {
    const Expr solution = arguments[0];
    const Expr equations = arguments[1];
    const Expr top = arguments.back() * static_cast<double>(width);
    const Expr each = positions(equations, columns);
    const Expr is_known =
        triangle.lower ? less(each, top) : less_equal(top + static_cast<double>(width), each);
    const Expr rights = arguments[2] - matmul(where(is_known, equations, 0), solution);
    return Exprs{with_part(solution, rows, top,
                           substitute_in_loop(at(equations, columns, top, width), rights, triangle))};
  };
  const Expr equations = unstack_blocks(padded_by_identity(a, width), width);
  const Expr rights = padded(b, rows, width);
  const Expr solution =
      loop(equations.extent(0), 1,
           {b.filled(0, solution_shape(a, rights)), equations, unstack_blocks(rights, width)},
           !triangle.lower, step)
          .front();
  return corner_of(solution, b.extent(rows), b.extent(columns));
}

}  // namespace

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

Expr substitute(Expr a, Expr b, Triangle triangle) {
  if (!unrolls(a)) {
    const auto width = panel_width(a);
    return width && nominal(b.extent(columns)) >= fewest_blocked_columns
               ? substitute_in_panels(a, b, triangle, *width)
               : substitute_in_loop(a, b, triangle);
  }
  // This fuses into one kernel by itself, which can also run lanes along the rows of a wide right side.
  const Expr batched = broadcast(b, solution_shape(a, b));
  Exprs rights;
  for (int i = 0; i < a.extent(rows).constant(); ++i) rights.push_back(at(batched, rows, i));
  return substitute_unrolled([&](int i, int j) { return at(at(a, rows, i), columns, j); }, rights, triangle);
}

}  // namespace weft::ir::formula::factorisation

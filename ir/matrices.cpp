#include "ir/matrices.h"

#include <array>

#include "ir/associative.h"
#include "ir/infer.h"

namespace weft::ir::formula {
namespace {

Expr row_of_each(Expr x) { return x.positions(x.extent(-2), 0, 2); }
Expr column_of_each(Expr x) { return x.positions(x.extent(-1), 1, 2); }

}  // namespace

Shape with_last_axes(Expr x, const Shape& last) { return joined(part(x.shape(), 0, x.rank() - 2), last); }

Shape solution_shape(Expr a, Expr b) {
  const Type batch{a.dtype(), with_last_axes(a, {1, 1})};
  const Type rights = b.type();
  return broadcast_shapes(std::array{&batch, &rights}, a.builder().guards());
}

Expr on_diagonal(Expr x) { return equal(row_of_each(x), column_of_each(x)); }

Expr in_triangle(Expr x, Triangle triangle) {
  const Expr rows = row_of_each(x);
  const Expr columns = column_of_each(x);
  return op(triangle.unit_diagonal ? Op::less : Op::less_equal,
            triangle.lower ? Exprs{columns, rows} : Exprs{rows, columns});
}

Expr triangle_of(Expr x, Triangle triangle) { return x ? where(in_triangle(x, triangle), x, 0) : x; }

Expr identity_of(Expr x) { return cast(on_diagonal(x), x.dtype()); }

Expr corner_of(Expr x, const Size& height, const Size& width) {
  return slice(slice(x, x.rank() - 2, 0, height), x.rank() - 1, 0, width);
}

Expr shifted_rows(Expr x, bool down) {
  const int axis = x.rank() - 2;
  return slice(pad(x, axis, down ? 1 : 0, down ? 0 : 1), axis, down ? 0 : 1, x.extent(axis));
}

Expr rows_in_order(Expr x, Expr order) {
  const int rank = std::max(x.rank(), order.rank() + 1);
  return taken(with_rank(x, rank), rank - 2, with_rank(unsqueeze(order, {order.rank()}), rank));
}

Expr untransposed(Expr x) {
  const Node* maker = x.producer();
  if (maker == nullptr || maker->op() != Op::transpose ||
      maker->operation.order() != order_moving(x.rank(), x.rank() - 1, x.rank() - 2))
    return {};
  return {x.builder(), maker->operands.front()};
}

Expr triangular_solve_right(Expr a, Expr b, Triangle triangle) {
  return matrix_transpose(triangular_solve(matrix_transpose(a), matrix_transpose(b), triangle.turned()));
}

}  // namespace weft::ir::formula

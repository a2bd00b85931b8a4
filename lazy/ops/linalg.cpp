#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/linalg.h>
#include <weft/move.h>
#include <weft/reduce.h>

#include "lazy/ops/arguments.h"
#include "lazy/ops/promote.h"

namespace weft {
namespace {

Dim side_of_square(const Tensor& a) {
  if (a.rank() < 2 || a.shape(-1) != a.shape(-2))
    ir::fail<ShapeError>("needs square matrices, but got {}", lazy::describe(a));
  return a.shape(-1);
}

Tensor solve_with(ir::Operation operation, const Tensor& a, const Tensor& b) {
  const lazy::Meeting both{a, b};
  const DType dtype = lazy::float_type(both.dtype());
  lazy::require_rank(b, 1);
  const Tensor rights = both.operand(b.rank() == 1 ? unsqueeze(b, 1) : b, dtype);
  if (side_of_square(a) != rights.shape(-2)) {
    ir::fail<ShapeError>("the matrix {} and the right side {} differ in their rows", lazy::describe(a),
                         lazy::describe(b));
  }
  const Tensor x = lazy::record(std::move(operation), {both.operand(a, dtype), rights}).to(dtype);
  return b.rank() == 1 ? squeeze(x, -1) : x;
}

}  // namespace

Tensor matmul(TensorRef a, const Tensor& b) {
  const ir::CallSite site("matmul", a.line);
  lazy::require_rank(a, 1);
  lazy::require_rank(b, 1);
  const bool a_is_vector = a->rank() == 1;
  const bool b_is_vector = b.rank() == 1;
  // Checked here, where the shapes are still the ones that the user wrote.
  if (a->shape(-1) != b.shape(b_is_vector ? -1 : -2)) {
    ir::fail<ShapeError>("the inner sizes of {} and {} differ", lazy::describe(a), lazy::describe(b));
  }

  const lazy::Meeting both{a, b};
  const DType dtype = both.dtype();
  const Tensor left = both.operand(a_is_vector ? unsqueeze(a, 0) : a.tensor, dtype);
  const Tensor right = both.operand(b_is_vector ? unsqueeze(b, 1) : b, dtype);
  Tensor product = lazy::record({.op = ir::Op::matmul}, {left, right}).to(dtype);
  if (a_is_vector) product = squeeze(product, -2);
  return b_is_vector ? squeeze(product, -1) : product;
}

Tensor outer(TensorRef a, const Tensor& b) {
  const ir::CallSite site("outer", a.line);
  lazy::require_rank(a, 1);
  lazy::require_rank(b, 1);
  return unsqueeze(a, -1) * unsqueeze(b, -2);
}

Tensor trace(TensorRef x, const Dim& offset) {
  const ir::CallSite site("trace", x.line);
  return sum(diagonal(x, offset, -2, -1), -1);
}

Tensor solve(TensorRef a, const Tensor& b) {
  const ir::CallSite site("solve", a.line);
  return solve_with({.op = ir::Op::solve}, a, b);
}

Tensor solve_triangular(TensorRef a, const Tensor& b, TriangularOptions options) {
  const ir::CallSite site("solve_triangular", a.line);
  return solve_with(
      {.op = ir::Op::solve_triangular, .ints = {options.lower ? 1 : 0, options.unit_diagonal ? 1 : 0}}, a, b);
}

Tensor inv(TensorRef a) {
  const ir::CallSite site("inv", a.line);
  const Dim side = side_of_square(a);
  return solve(a, eye(side, a->dtype()));
}

Tensor det(TensorRef a) { return lazy::float_function("det", a, ir::Op::det); }

std::pair<Tensor, Tensor> slogdet(TensorRef a) {
  const ir::CallSite site("slogdet", a.line);
  const Tensor both = lazy::float_function("slogdet", a, ir::Op::slogdet);
  return {select(both, -1, 0), select(both, -1, 1)};
}

Tensor cholesky(TensorRef a) { return lazy::float_function("cholesky", a, ir::Op::cholesky); }

}  // namespace weft

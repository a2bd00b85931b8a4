#include <weft/elementwise.h>
#include <weft/linalg.h>
#include <weft/move.h>
#include <weft/reduce.h>

#include "lazy/ops/arguments.h"
#include "lazy/ops/promote.h"

namespace weft {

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

}  // namespace weft

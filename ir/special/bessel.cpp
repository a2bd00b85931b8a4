#include "ir/special/coefficients.h"
#include "ir/special/formulas.h"

namespace weft::ir::special {

Expr scaled_bessel(int order, Expr x) {
  const Expr z = where(equal(x, 0), 0, abs(x));  // So that the slope of i0e at its peak is 0.
  const Expr square = x * x;
  const Expr series = polynomial(square, order == 0 ? fits::i0_near : fits::i1_near);
  const Expr near = exp(-z) * (order == 0 ? fused(square, series, 1) : x * fused(square, series, 0.5));
  const Expr far = polynomial(1 / z, order == 0 ? fits::i0_far : fits::i1_far) / sqrt(z);
  return where(less(z, 8), near, order == 0 ? far : where(less(x, 0), -far, far));
}

}  // namespace weft::ir::special

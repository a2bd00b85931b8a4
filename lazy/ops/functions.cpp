#include <weft/elementwise.h>

#include "lazy/ops/promote.h"

namespace weft {

using ir::Op;
using lazy::float_function;

Tensor sqrt(TensorRef x) { return float_function("sqrt", x, Op::sqrt); }
Tensor exp(TensorRef x) { return float_function("exp", x, Op::exp); }
Tensor expm1(TensorRef x) { return float_function("expm1", x, Op::expm1); }
Tensor log(TensorRef x) { return float_function("log", x, Op::log); }
Tensor log1p(TensorRef x) { return float_function("log1p", x, Op::log1p); }
Tensor log2(TensorRef x) { return float_function("log2", x, Op::log2); }
Tensor sin(TensorRef x) { return float_function("sin", x, Op::sin); }
Tensor cos(TensorRef x) { return float_function("cos", x, Op::cos); }
Tensor tan(TensorRef x) { return float_function("tan", x, Op::tan); }
Tensor asin(TensorRef x) { return float_function("asin", x, Op::asin); }
Tensor acos(TensorRef x) { return float_function("acos", x, Op::acos); }
Tensor atan(TensorRef x) { return float_function("atan", x, Op::atan); }
Tensor sinh(TensorRef x) { return float_function("sinh", x, Op::sinh); }
Tensor cosh(TensorRef x) { return float_function("cosh", x, Op::cosh); }
Tensor tanh(TensorRef x) { return float_function("tanh", x, Op::tanh); }
Tensor erf(TensorRef x) { return float_function("erf", x, Op::erf); }
Tensor lgamma(TensorRef x) { return float_function("lgamma", x, Op::lgamma); }

Tensor rsqrt(TensorRef x) {
  return float_function("rsqrt", x, [](const Tensor& v) { return 1 / sqrt(v); });
}

Tensor reciprocal(TensorRef x) {
  return float_function("reciprocal", x, [](const Tensor& v) { return 1 / v; });
}

}  // namespace weft

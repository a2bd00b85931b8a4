#include <weft/complex.h>
#include <weft/elementwise.h>

#include "lazy/borrowed.h"
#include "lazy/ops/promote.h"

namespace weft {
namespace {

using ir::Op;
using lazy::float_function;

Tensor to_integral(std::string_view name, TensorRef x, Op op) {
  const ir::CallSite site(name, x.line);
  if (op == Op::round && ir::is_complex(x->dtype())) return make_complex(round(real(x)), round(imag(x)));
  return ir::is_integral(x->dtype()) ? lazy::unchanged(x) : lazy::record({.op = op}, {x});
}

}  // namespace

// Each function and rounding of the op table.
#define WEFT_FUNCTION_OF_1(name) \
  Tensor name(TensorRef x) { return float_function(#name, x, Op::name); }
#define WEFT_FUNCTION_OF_2(name) \
  Tensor name(const Operand& a, const Operand& b) { return float_function(#name, a, b, Op::name); }
#define WEFT_FUNCTION(name, operands, ...) WEFT_FUNCTION_OF_##operands(name)
#define WEFT_ROUNDING(name, ...) \
  Tensor name(TensorRef x) { return to_integral(#name, x, Op::name); }
#include "ir/ops.def"
#undef WEFT_FUNCTION_OF_1
#undef WEFT_FUNCTION_OF_2

Tensor logaddexp(const Operand& a, const Operand& b) {
  return float_function("logaddexp", a, b, Op::logaddexp);
}

Tensor rsqrt(TensorRef x) {
  return float_function("rsqrt", x, [](const Tensor& v) { return 1 / sqrt(v); });
}

Tensor reciprocal(TensorRef x) {
  return float_function("reciprocal", x, [](const Tensor& v) { return 1 / v; });
}

}  // namespace weft

#include <weft/complex.h>
#include <weft/create.h>
#include <weft/elementwise.h>

#include "lazy/borrowed.h"
#include "lazy/ops/promote.h"

namespace weft {
namespace {

// The type of the parts of a complex number that is made from `a` and `b`.
DType part_type(const Operand& a, const Operand& b) {
  const DType dtype = lazy::common_type({a, b});
  if (ir::is_complex(dtype)) ir::fail<TypeError>("takes two real operands, but one is {}", ir::name(dtype));
  return dtype == f64 ? f64 : f32;
}

Tensor of_complex(std::string_view name, ir::Op op, TensorRef x) {
  const ir::CallSite site(name, x.line);
  return ir::is_complex(x->dtype()) ? lazy::record({.op = op}, {x}) : lazy::unchanged(x);
}

}  // namespace

Tensor make_complex(const Operand& real, const Operand& imag) {
  const ir::CallSite site("make_complex", real.line);
  return lazy::record_binary(ir::Op::make_complex, real, imag, part_type(real, imag));
}

Tensor polar(const Operand& magnitude, const Operand& angle) {
  const ir::CallSite site("polar", magnitude.line);
  const DType dtype = part_type(magnitude, angle);
  const Tensor length = lazy::meet(magnitude, angle, dtype);
  const Tensor turn = lazy::meet(angle, magnitude, dtype);
  return make_complex(length * cos(turn), length * sin(turn));
}

Tensor real(TensorRef x) { return of_complex("real", ir::Op::real, x); }
Tensor conj(TensorRef x) { return of_complex("conj", ir::Op::conj, x); }

Tensor imag(TensorRef x) {
  const ir::CallSite site("imag", x.line);
  return ir::is_complex(x->dtype()) ? lazy::record({.op = ir::Op::imag}, {x}) : zeros_like(x);
}

Tensor angle(TensorRef x) {
  const ir::CallSite site("angle", x.line);
  return atan2(imag(x), real(x));
}

}  // namespace weft

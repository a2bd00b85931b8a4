#include "lazy/ops/promote.h"

namespace weft::lazy {
namespace {

enum class Kind : std::uint8_t { boolean, integer, floating };

Kind kind_of(DType dtype) {
  if (ir::is_float(dtype)) return Kind::floating;
  return dtype == bool_ ? Kind::boolean : Kind::integer;
}

DType wider(DType a, DType b) { return ir::byte_width(a) >= ir::byte_width(b) ? a : b; }

DType promote_mixed_signs(DType with_sign, DType without) {
  if (without == u64) {
    ir::fail<TypeError>("no integer type holds both u64 and {}; convert one of them with to()",
                        ir::name(with_sign));
  }
  return wider(with_sign, without == u8 ? i16 : i64);
}

}  // namespace

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) < kind_of(b)) std::swap(a, b);
  if (kind_of(a) != kind_of(b)) return b == u32 || b == u64 ? f64 : a;
  if (ir::is_half(a) && ir::is_half(b)) return f32;
  if (ir::is_signed_integer(a) == ir::is_signed_integer(b)) return wider(a, b);
  return ir::is_signed_integer(a) ? promote_mixed_signs(a, b) : promote_mixed_signs(b, a);
}

DType common_type(Operands operands) {
  DType of_tensors = bool_;
  for (const Operand& operand : operands) {
    if (!operand.tensor()) continue;
    const DType own = type_of(*operand.tensor()).dtype;
    of_tensors = of_tensors == bool_ || of_tensors == own ? own : promote(of_tensors, own);
  }
  if (ir::is_float(of_tensors)) return of_tensors;  // No number is of a higher kind.
  DType of_numbers = bool_;
  for (const Operand& operand : operands) {
    const DType own = dtype_of(operand);
    if (kind_of(own) > kind_of(of_tensors)) of_numbers = promote(of_numbers, own);
  }
  return of_numbers == bool_ ? of_tensors : of_numbers;
}

[[gnu::flatten]] Tensor record_binary(ir::Op op, const Operand& a, const Operand& b, DType dtype) {
  Tensor left;
  Tensor right;
  const auto converted = [dtype](const Operand& operand, Tensor& made) -> const Tensor& {
    const Tensor* tensor = operand.tensor();
    return tensor != nullptr && type_of(*tensor).dtype == dtype ? *tensor
                                                                : made = materialize(operand, dtype);
  };
  const Tensor& first = converted(a, left);
  return record(op, first, converted(b, right));
}

Tensor binary(std::string_view name, ir::Op op, const Operand& a, const Operand& b) {
  const ir::CallSite site(name, a.line);
  return record_binary(op, a, b, common_type({a, b}));
}

Tensor float_function(std::string_view name, TensorRef x, ir::Op op) {
  const ir::CallSite site(name, x.line);
  return record({.op = op}, {x->to(float_type(x->dtype()))});
}

Tensor float_function(std::string_view name, TensorRef x, Tensor (*formula)(const Tensor&)) {
  const ir::CallSite site(name, x.line);
  const DType result = float_type(x->dtype());
  return formula(x->to(working_type(result))).to(result);
}

}  // namespace weft::lazy

namespace weft {

Tensor Tensor::to(DType dtype, SourceLine line) const {
  const ir::CallSite site("to", line);
  return lazy::materialize(*this, dtype);
}

}  // namespace weft

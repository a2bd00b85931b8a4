#include "lazy/ops/promote.h"

#include <algorithm>

#include "lazy/borrowed.h"

namespace weft::lazy {
namespace {

enum class Kind : std::uint8_t { boolean, integer, floating, complex };

Kind kind_of(DType dtype) {
  switch (ir::info(dtype).kind) {
    case ir::DTypeKind::boolean:
      return Kind::boolean;
    case ir::DTypeKind::unsigned_integer:
    case ir::DTypeKind::signed_integer:
      return Kind::integer;
    case ir::DTypeKind::complex:
      return Kind::complex;
    case ir::DTypeKind::floating:
      break;
  }
  return Kind::floating;
}

DType wider(DType a, DType b) { return ir::byte_width(a) >= ir::byte_width(b) ? a : b; }

DType promote_mixed_signs(DType with_sign, DType without) {
  if (without == u64) {
    ir::fail<TypeError>("no integer type holds both u64 and {}; convert one of them with to()",
                        ir::name(with_sign));
  }
  return wider(with_sign, without == u8 ? i16 : without == u16 ? i32 : i64);
}

constinit thread_local std::uint64_t narrowings = 0;

[[gnu::noinline]] Tensor record_in_f32(ir::Op op, const Operand& a, const Operand& b, DType half) {
  const Tensor result = record_binary(op, a, b, f32);
  return ir::is_comparison(op) ? result : result.to(half);
}

}  // namespace

[[gnu::noinline]] DType promote(DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) < kind_of(b)) std::swap(a, b);
  if (ir::is_complex(a)) return ir::complex_type(promote(ir::real_type(a), ir::real_type(b)));
  if (kind_of(a) != kind_of(b)) return b == u32 || b == u64 ? f64 : a;
  if (ir::is_half(a) && ir::is_half(b)) return f32;
  if (ir::is_signed_integer(a) == ir::is_signed_integer(b)) return wider(a, b);
  return ir::is_signed_integer(a) ? promote_mixed_signs(a, b) : promote_mixed_signs(b, a);
}

Meeting::Meeting(std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) add(tensor);
}

void Meeting::add(const Tensor& tensor) {
  const Node& node = *Access::node(tensor);
  has_weak_ = has_weak_ || node.is_weak();
  DType& so_far = node.has_twin() ? of_weak_floats_ : of_others_;
  so_far = so_far == bool_ || so_far == node.type.dtype ? node.type.dtype : promote(so_far, node.type.dtype);
}

DType Meeting::dtype() const {
  if (of_weak_floats_ == bool_) return of_others_;
  if (!ir::is_inexact(of_others_)) return promote(of_others_, of_weak_floats_);
  if (ir::real_type(of_weak_floats_) == f64 && ir::real_type(of_others_) != f64) ++narrowings;
  return ir::is_complex(of_weak_floats_) ? ir::complex_type(of_others_) : working_type(of_others_);
}

Tensor Meeting::convert(const Tensor& tensor, DType dtype) const {
  const bool turns_weak = of_weak_floats_ != bool_ && ir::is_integral(type_of(tensor).dtype);
  return turns_weak ? convert_operand(tensor, dtype, true) : materialize(tensor, dtype);
}

std::uint64_t weak_narrowings() { return narrowings; }

[[gnu::flatten]] DType common_type(Operands operands) {
  Meeting tensors;
  bool has_complex_number = false;
  for (const Operand& operand : operands) {
    if (operand.tensor()) tensors.add(*operand.tensor());
    if (operand.number() && ir::is_complex(operand.number()->dtype())) has_complex_number = true;
  }
  const DType of_tensors = tensors.dtype();
  // No number changes the precision of a float.
  if (ir::is_inexact(of_tensors)) return has_complex_number ? ir::complex_type(of_tensors) : of_tensors;
  DType of_numbers = bool_;
  for (const Operand& operand : operands) {
    const DType own = dtype_of(operand);
    if (kind_of(own) > kind_of(of_tensors)) of_numbers = promote(of_numbers, own);
  }
  return of_numbers == bool_ ? of_tensors : of_numbers;
}

DType computing_type(DType dtype, Operands operands) {
  return ir::is_half(dtype) && std::ranges::any_of(operands, is_weak) ? f32 : dtype;
}

Tensor meet(const Operand& operand, const Operand& other, DType dtype) {
  // No float tensor has named the type of an integer that meets a weak float.
  const bool turns_weak =
      ir::is_integral(dtype_of(operand)) && ir::is_inexact(dtype_of(other)) && is_weak(other);
  return turns_weak ? convert_operand(operand, dtype, true) : materialize(operand, dtype);
}

void match_types(Tensor& a, Tensor& b) {
  if (!ir::is_inexact(a.dtype()) || !ir::is_inexact(b.dtype())) return;
  const DType dtype = !is_weak(a) ? a.dtype() : !is_weak(b) ? b.dtype() : promote(a.dtype(), b.dtype());
  a = adopt_type(a, dtype);
  b = adopt_type(b, dtype);
}

[[gnu::flatten]] Tensor record_binary(ir::Op op, const Operand& a, const Operand& b, DType dtype) {
  if (ir::is_half(dtype) && computing_type(dtype, {a, b}) != dtype) [[unlikely]]
    return record_in_f32(op, a, b, dtype);
  Tensor left;
  Tensor right;
  const auto converted = [dtype](const Operand& operand, const Operand& other,
                                 Tensor& made) -> const Tensor& {
    const Tensor* tensor = operand.tensor();
    if (tensor == nullptr) return made = materialize(operand, dtype);
    return type_of(*tensor).dtype == dtype ? *tensor : made = meet(operand, other, dtype);
  };
  const Tensor& first = converted(a, b, left);
  return record(op, first, converted(b, a, right));
}

Tensor binary(std::string_view name, ir::Op op, const Operand& a, const Operand& b) {
  const ir::CallSite site(name, a.line);
  return record_binary(op, a, b, common_type({a, b}));
}

Tensor float_function(std::string_view name, TensorRef x, ir::Op op) {
  const ir::CallSite site(name, x.line);
  const DType dtype = type_of(x).dtype;
  return ir::is_integral(dtype) ? record({.op = op}, {x->to(f32)}) : record({.op = op}, {&x.tensor, 1});
}

Tensor float_function(std::string_view name, const Operand& a, const Operand& b, ir::Op op) {
  const ir::CallSite site(name, a.line);
  return record_binary(op, a, b, float_type(common_type({a, b})));
}

Tensor float_function(std::string_view name, TensorRef x, Tensor (*formula)(const Tensor&)) {
  const ir::CallSite site(name, x.line);
  const DType result = float_type(x->dtype());
  return formula(x->to(working_type(result))).to(result);
}

}  // namespace weft::lazy

namespace weft {

Tensor Tensor::to(DType dtype, SourceLine line) const {
  const bool names_type = lazy::is_users_call();
  const ir::CallSite site("to", line);
  if (names_type) return lazy::unchanged(lazy::convert_operand(*this, dtype, false));
  const lazy::Node& node = *lazy::Access::node(*this);
  if (node.type.dtype == dtype) return *this;
  return lazy::record({.op = ir::Op::cast, .dtype = dtype, .is_weak = node.is_weak() && !ir::is_half(dtype)},
                      {this, 1});
}

}  // namespace weft

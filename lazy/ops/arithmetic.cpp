#include <weft/elementwise.h>

#include <cmath>
#include <limits>

#include "lazy/borrowed.h"
#include "lazy/ops/promote.h"
#include "lazy/pending/evaluate.h"

namespace weft {
namespace {

using ir::Op;
using lazy::binary;

// The graph has no arithmetic on bools, so `on_bools` stands in for `op` there.
Tensor arithmetic(std::string_view name, Op op, Op on_bools, const Operand& a, const Operand& b) {
  const ir::CallSite site(name, a.line);
  const DType dtype = lazy::common_type({a, b});
  return lazy::record_binary(dtype == bool_ ? on_bools : op, a, b, dtype);
}

// A power whose few cheap ops keep pow's special values and stay within its error bound.
std::optional<Tensor> cheap_power(const Tensor& base, double exponent) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (exponent == 1) return lazy::unchanged(base);
  if (exponent == 2) return base * base;
  if (exponent == -1) return reciprocal(base);
  if (exponent == 0.5) return where(base == -infinity, infinity, abs(sqrt(base)));
  if (exponent == 3) return base * base * base;
  return {};
}

// Whole powers are products, as in NumPy, so that the square of i is exactly -1.
std::optional<Tensor> cheap_complex_power(const Tensor& base, double exponent) {
  constexpr double greatest_multiplied = 100;
  if (exponent == 0.5) return sqrt(base);
  if (exponent == 0 || exponent != std::trunc(exponent) || std::abs(exponent) > greatest_multiplied)
    return {};
  if (exponent < 0) return reciprocal(cheap_complex_power(base, -exponent).value());
  if (exponent == 1) return lazy::unchanged(base);
  const Tensor even = square(cheap_complex_power(base, std::floor(exponent / 2)).value());
  return std::fmod(exponent, 2) == 0 ? even : even * base;
}

// A float rounds a large odd integer to an even one, which would lose the sign of a power.
Tensor with_parity(const Tensor& power, const Tensor& base, const Operand& exponent) {
  constexpr double least_rounded = 0x1p24;  // In f32, which the twin of an f64 is.
  const auto literal = lazy::literal_of(exponent);
  const DType dtype = lazy::dtype_of(exponent);
  if (!ir::is_float(power.dtype()) || !ir::is_integer(dtype) ||
      std::abs((literal ? *literal : ir::highest(dtype)).to_double()) < least_rounded)
    return power;
  const Tensor integer = lazy::materialize(exponent, dtype);
  const Tensor is_lost = ((integer & 1) == 1) & (abs(integer.to(power.dtype())) >= least_rounded);
  return where(is_lost & ((base < 0) | (1 / base < 0)), -abs(power), power);
}

}  // namespace

Tensor operator+(const Operand& a, const Operand& b) { return arithmetic("add", Op::add, Op::bit_or, a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return binary("subtract", Op::sub, a, b); }
Tensor operator*(const Operand& a, const Operand& b) {
  return arithmetic("multiply", Op::mul, Op::bit_and, a, b);
}
Tensor operator/(const Operand& a, const Operand& b) { return lazy::float_function("divide", a, b, Op::div); }

Tensor operator-(const Operand& x) {
  const ir::CallSite site("negative", x.line);
  return lazy::record({.op = Op::neg}, {lazy::materialize(x, lazy::dtype_of(x))});
}

Tensor& operator+=(Tensor& a, const Operand& b) { return a = Operand(a, b.line) + b; }
Tensor& operator-=(Tensor& a, const Operand& b) { return a = Operand(a, b.line) - b; }
Tensor& operator*=(Tensor& a, const Operand& b) { return a = Operand(a, b.line) * b; }
Tensor& operator/=(Tensor& a, const Operand& b) { return a = Operand(a, b.line) / b; }

Tensor pow(const Operand& base, const Operand& exponent) {
  const ir::CallSite site("pow", base.line);
  const DType dtype = lazy::common_type({base, exponent});
  const DType working = lazy::working_type(dtype);
  const Tensor x = lazy::meet(base, exponent, working);
  const auto literal = lazy::literal_of(exponent);
  if (literal && ir::is_integer(dtype) && literal->to_double() < 0) {
    ir::fail<ValueError>("integers have no negative powers, but the exponent is {}; convert {} to a float",
                         literal->bits, ir::describe(lazy::type_of(x)));
  }
  const Tensor y = lazy::meet(exponent, base, working);
  // An exponent that jit has seen change is no longer a constant.
  if (literal && dtype != bool_ && lazy::known_element(*lazy::Access::node(y))) {
    const auto cheap = ir::is_complex(dtype) ? cheap_complex_power : cheap_power;
    if (const auto power = cheap(x, literal->to_double())) return power->to(dtype);
  }
  return with_parity(lazy::record(Op::pow, x, y), x, exponent).to(dtype);
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  return binary("floor_divide", Op::floor_divide, a, b);
}
Tensor remainder(const Operand& a, const Operand& b) { return binary("remainder", Op::remainder, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return binary("minimum", Op::minimum, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return binary("maximum", Op::maximum, a, b); }

Tensor clip(const Operand& x, const Operand& low, const Operand& high) {
  const ir::CallSite site("clip", x.line);
  const DType dtype = lazy::common_type({x, low, high});
  return lazy::record_binary(Op::minimum, lazy::record_binary(Op::maximum, x, low, dtype), high, dtype);
}

Tensor abs(TensorRef x) {
  const ir::CallSite site("abs", x.line);
  return x->dtype() == bool_ ? lazy::unchanged(x) : lazy::record({.op = Op::abs}, {x});
}

Tensor sign(TensorRef x) {
  const ir::CallSite site("sign", x.line);
  const DType dtype = x->dtype();
  if (ir::is_complex(dtype)) return where(x == 0, 0, x / abs(where(x == 0, 1, x)));
  return dtype == bool_ ? lazy::unchanged(x) : (x > 0).to(dtype) - (x < 0).to(dtype);
}

Tensor square(TensorRef x) {
  const ir::CallSite site("square", x.line);
  return x->dtype() == bool_ ? x->to(i64) : x * x;
}

}  // namespace weft

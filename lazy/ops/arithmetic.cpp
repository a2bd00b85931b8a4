#include <weft/elementwise.h>

#include <limits>

#include "lazy/ops/promote.h"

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

Tensor float_binary(std::string_view name, Op op, const Operand& a, const Operand& b) {
  const ir::CallSite site(name, a.line);
  return lazy::record_binary(op, a, b, lazy::float_type(lazy::common_type({a, b})));
}

Tensor to_integral(std::string_view name, Op op, TensorRef x) {
  const ir::CallSite site(name, x.line);
  return ir::is_float(x->dtype()) ? lazy::record({.op = op}, {x}) : x.tensor;
}

// A power whose few cheap ops keep pow's special values and stay within its error bound.
std::optional<Tensor> cheap_power(const Tensor& base, double exponent) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (exponent == 1) return base;
  if (exponent == 2) return base * base;
  if (exponent == -1) return reciprocal(base);
  if (exponent == 0.5) return where(base == -infinity, infinity, abs(sqrt(base)));
  if (exponent != 3) return {};
  const Tensor wide = base.to(lazy::working_type(base.dtype()));
  return (wide * wide * wide).to(base.dtype());
}

}  // namespace

Tensor operator+(const Operand& a, const Operand& b) { return arithmetic("add", Op::add, Op::bit_or, a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return binary("subtract", Op::sub, a, b); }
Tensor operator*(const Operand& a, const Operand& b) {
  return arithmetic("multiply", Op::mul, Op::bit_and, a, b);
}
Tensor operator/(const Operand& a, const Operand& b) { return float_binary("divide", Op::div, a, b); }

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
  const Tensor x = lazy::materialize(base, dtype);
  if (const auto literal = lazy::literal_of(exponent); literal && dtype != bool_) {
    if (ir::is_integer(dtype) && literal->to_double() < 0) {
      ir::fail<ValueError>("integers have no negative powers, but the exponent is {}; convert {} to a float",
                           literal->bits, ir::describe(lazy::type_of(x)));
    }
    if (auto power = cheap_power(x, literal->to_double())) return std::move(*power);
  }
  return lazy::record_binary(Op::pow, x, exponent, dtype);
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  return binary("floor_divide", Op::floor_divide, a, b);
}
Tensor remainder(const Operand& a, const Operand& b) { return binary("remainder", Op::remainder, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return binary("minimum", Op::minimum, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return binary("maximum", Op::maximum, a, b); }
Tensor atan2(const Operand& y, const Operand& x) { return float_binary("atan2", Op::atan2, y, x); }
Tensor logaddexp(const Operand& a, const Operand& b) {
  return float_binary("logaddexp", Op::logaddexp, a, b);
}

Tensor clip(const Operand& x, const Operand& low, const Operand& high) {
  const ir::CallSite site("clip", x.line);
  const DType dtype = lazy::common_type({x, low, high});
  return lazy::record_binary(Op::minimum, lazy::record_binary(Op::maximum, x, low, dtype), high, dtype);
}

Tensor abs(TensorRef x) {
  const ir::CallSite site("abs", x.line);
  return x->dtype() == bool_ ? x.tensor : lazy::record({.op = Op::abs}, {x});
}

Tensor sign(TensorRef x) {
  const ir::CallSite site("sign", x.line);
  const DType dtype = x->dtype();
  return dtype == bool_ ? x.tensor : (x > 0).to(dtype) - (x < 0).to(dtype);
}

Tensor floor(TensorRef x) { return to_integral("floor", Op::floor, x); }
Tensor ceil(TensorRef x) { return to_integral("ceil", Op::ceil, x); }
Tensor round(TensorRef x) { return to_integral("round", Op::round, x); }
Tensor trunc(TensorRef x) { return to_integral("trunc", Op::trunc, x); }

Tensor square(TensorRef x) {
  const ir::CallSite site("square", x.line);
  return x->dtype() == bool_ ? x->to(i64) : x * x;
}

}  // namespace weft

#include <weft/complex.h>
#include <weft/elementwise.h>
#include <weft/reduce.h>

#include <array>
#include <limits>

#include "ir/infer.h"
#include "lazy/borrowed.h"
#include "lazy/ops/promote.h"

namespace weft {
namespace {

using ir::Op;
using lazy::binary;

constexpr double infinity = std::numeric_limits<double>::infinity();

Tensor truth(const Operand& x) { return lazy::materialize(x, lazy::dtype_of(x)).to(bool_); }

// Records `op` on b and a. They are checked first, so that errors list them as the user wrote them.
Tensor mirrored(std::string_view name, Op op, const Operand& a, const Operand& b) {
  const ir::CallSite site(name, a.line);
  const DType dtype = lazy::computing_type(lazy::common_type({a, b}), {a, b});
  const Tensor left = lazy::materialize(a, dtype);
  const Tensor right = lazy::materialize(b, dtype);
  ir::broadcast_shapes(std::array{&lazy::type_of(left), &lazy::type_of(right)}, lazy::guards());
  return lazy::record({.op = op}, {right, left});
}

}  // namespace

Tensor operator==(const Operand& a, const Operand& b) { return binary("equal", Op::equal, a, b); }
Tensor operator!=(const Operand& a, const Operand& b) { return binary("not_equal", Op::not_equal, a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return binary("less", Op::less, a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return binary("less_equal", Op::less_equal, a, b); }
Tensor operator>(const Operand& a, const Operand& b) { return mirrored("greater", Op::less, a, b); }
Tensor operator>=(const Operand& a, const Operand& b) {
  return mirrored("greater_equal", Op::less_equal, a, b);
}

// Only NaN differs from itself, so for integers `x != x` is false and `x == x` true, in the shape of x.

Tensor isnan(TensorRef x) { return binary("isnan", Op::not_equal, x, x); }

Tensor isinf(TensorRef x) {
  const ir::CallSite site("isinf", x.line);
  if (ir::is_complex(x->dtype())) return isinf(real(x)) | isinf(imag(x));
  return ir::is_float(x->dtype()) ? abs(x) == infinity : isnan(x);
}

Tensor isfinite(TensorRef x) {
  const ir::CallSite site("isfinite", x.line);
  if (ir::is_complex(x->dtype())) return isfinite(real(x)) & isfinite(imag(x));
  return ir::is_float(x->dtype()) ? abs(x) < infinity : ~isnan(x);
}

Tensor isclose(const Operand& a, const Operand& b, double rtol, double atol, bool equal_nan) {
  const ir::CallSite site("isclose", a.line);
  if (!(rtol >= 0 && atol >= 0)) {
    ir::fail<ValueError>("tolerances must be 0 or more, but rtol is {} and atol is {}", rtol, atol);
  }
  const DType dtype = lazy::common_type({a, b});
  const DType working = ir::is_inexact(dtype) ? lazy::working_type(dtype) : f64;
  const Tensor x = lazy::materialize(a, lazy::working_type(dtype)).to(working);
  const Tensor y = lazy::materialize(b, lazy::working_type(dtype)).to(working);
  const Tensor distance = abs(x - y);
  const Tensor close = (x == y) | ((distance < infinity) & (distance <= atol + rtol * abs(y)));
  return equal_nan ? close | (isnan(x) & isnan(y)) : close;
}

Tensor allclose(const Operand& a, const Operand& b, double rtol, double atol, bool equal_nan) {
  const ir::CallSite site("allclose", a.line);
  return all(isclose(a, b, rtol, atol, equal_nan));
}

Tensor operator&(const Operand& a, const Operand& b) { return binary("bitwise_and", Op::bit_and, a, b); }
Tensor operator|(const Operand& a, const Operand& b) { return binary("bitwise_or", Op::bit_or, a, b); }
Tensor operator^(const Operand& a, const Operand& b) { return binary("bitwise_xor", Op::bit_xor, a, b); }

Tensor operator~(TensorRef x) {
  const ir::CallSite site("bitwise_not", x.line);
  return lazy::record({.op = Op::bit_not}, {x});
}

Tensor& operator&=(Tensor& a, const Operand& b) { return a = Operand(a, b.line) & b; }
Tensor& operator|=(Tensor& a, const Operand& b) { return a = Operand(a, b.line) | b; }
Tensor& operator^=(Tensor& a, const Operand& b) { return a = Operand(a, b.line) ^ b; }

Tensor left_shift(const Operand& x, const Operand& count) {
  return binary("left_shift", Op::shift_left, x, count);
}

Tensor right_shift(const Operand& x, const Operand& count) {
  return binary("right_shift", Op::shift_right, x, count);
}

Tensor logical_and(const Operand& a, const Operand& b) {
  const ir::CallSite site("logical_and", a.line);
  return truth(a) & truth(b);
}

Tensor logical_or(const Operand& a, const Operand& b) {
  const ir::CallSite site("logical_or", a.line);
  return truth(a) | truth(b);
}

Tensor logical_xor(const Operand& a, const Operand& b) {
  const ir::CallSite site("logical_xor", a.line);
  return truth(a) ^ truth(b);
}

Tensor logical_not(TensorRef x) {
  const ir::CallSite site("logical_not", x.line);
  return ~truth(x);
}

Tensor where(const Operand& condition, const Operand& yes, const Operand& no) {
  const ir::CallSite site("where", condition.line);
  const DType dtype = lazy::common_type({yes, no});
  return lazy::record({.op = Op::where},
                      {truth(condition), lazy::meet(yes, no, dtype), lazy::meet(no, yes, dtype)});
}

Tensor nan_to_num(TensorRef x, double nan, std::optional<double> posinf, std::optional<double> neginf) {
  const ir::CallSite site("nan_to_num", x.line);
  if (ir::is_integral(x->dtype())) return lazy::unchanged(x);
  if (ir::is_complex(x->dtype()))
    return make_complex(nan_to_num(real(x), nan, posinf, neginf), nan_to_num(imag(x), nan, posinf, neginf));
  const double greatest = ir::greatest_finite(x->dtype());
  Tensor result = where(isnan(x), nan, x);
  result = where(x == infinity, posinf.value_or(greatest), result);
  return where(x == -infinity, neginf.value_or(-greatest), result);
}

}  // namespace weft

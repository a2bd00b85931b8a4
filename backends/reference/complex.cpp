#include "backends/reference/complex.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "ir/diagnostics.h"

namespace weft::reference {
namespace {

using ir::Literal;
using ir::Op;
// Its range holds the square of every double, and its spare digits absorb the rounding of a short formula.
using WideComplex = std::complex<long double>;

// As NumPy multiplies. C would go on to recover an infinity from two NaNs.
WideComplex plain_product(WideComplex a, WideComplex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// Smith's method, which gives NumPy's infinities and NaNs.
WideComplex plain_quotient(WideComplex a, WideComplex b) {
  if (b.imag() == 0) return plain_product(a, {1, -0.0L}) / b.real();
  if (std::abs(b.real()) >= std::abs(b.imag())) {
    const long double ratio = b.imag() / b.real();
    return plain_product(a, {1, -ratio}) / (b.real() + b.imag() * ratio);
  }
  const long double ratio = b.real() / b.imag();
  return plain_product(a, {ratio, -1}) / (b.imag() + b.real() * ratio);
}

WideComplex principal_power(WideComplex a, WideComplex b) {
  constexpr long double nan = std::numeric_limits<long double>::quiet_NaN();
  if (b == 0.0L) return 1;
  if (a == 0.0L) return b.real() > 0 ? WideComplex() : WideComplex(nan, nan);
  return std::exp(plain_product(b, std::log(a)));
}

WideComplex exp_less_one(WideComplex z) {
  if (!(std::abs(z.real()) < 1)) return std::exp(z) - 1.0L;
  const long double sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * sine * sine, std::exp(z).imag()};
}

WideComplex log_of_one_plus(WideComplex z) {
  const WideComplex plain = std::log(z + 1.0L);
  if (!(std::abs(z) < 0.5L)) return plain;
  return {std::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2, plain.imag()};
}

WideComplex complex_arithmetic(Op op, WideComplex a, WideComplex b) {
  // clang-format off
  switch (op) {
    case Op::abs:   return std::abs(a);
    case Op::conj:  return std::conj(a);
    case Op::neg:   return -a;
    case Op::add:   return a + b;
    case Op::sub:   return a - b;
    case Op::mul:   return plain_product(a, b);
    case Op::div:   return plain_quotient(a, b);
    case Op::pow:   return principal_power(a, b);
    case Op::sqrt:  return std::sqrt(a);
    case Op::exp:   return std::exp(a);
    case Op::exp2:  return std::exp(a * std::numbers::ln2_v<long double>);
    case Op::expm1: return exp_less_one(a);
    case Op::log:   return std::log(a);
    case Op::log1p: return log_of_one_plus(a);
    case Op::log2:  return std::log(a) / std::numbers::ln2_v<long double>;
    case Op::log10: return std::log10(a);
    case Op::sin:   return std::sin(a);
    case Op::cos:   return std::cos(a);
    case Op::tan:   return std::tan(a);
    case Op::asin:  return std::asin(a);
    case Op::acos:  return std::acos(a);
    case Op::atan:  return std::atan(a);
    case Op::sinh:  return std::sinh(a);
    case Op::cosh:  return std::cosh(a);
    case Op::tanh:  return std::tanh(a);
    case Op::asinh: return std::asinh(a);
    case Op::acosh: return std::acosh(a);
    case Op::atanh: return std::atanh(a);
    default:        ir::internal_error("the interpreter has no such op on complex numbers");
  }
  // clang-format on
}

}  // namespace

Literal apply_complex(Op op, std::span<const Literal> operands) {
  const WideComplex a = to_complex(operands.front());
  const WideComplex b = to_complex(operands.back());
  if (ir::is_comparison(op)) return {bool_, (a == b) == (op == Op::equal) ? 1 : 0};
  return from_complex(std::complex<double>(complex_arithmetic(op, a, b)));
}

}  // namespace weft::reference

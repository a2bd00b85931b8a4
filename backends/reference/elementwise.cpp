#include "backends/reference/elementwise.h"

#include <cmath>
#include <concepts>
#include <type_traits>

#include "backends/c_functions.h"
#include "backends/reference/complex.h"
#include "ir/diagnostics.h"
#include "jit/target/backend.h"

namespace weft::reference {
namespace {

using ir::Literal;
using ir::Op;

template <class T>
struct Division {
  T quotient;
  T remainder;
};

// Python's divmod. The quotient comes from the exact remainder, because floor(a / b) is one too many
// where the division rounds up to a whole number.
template <std::floating_point Real>
Division<Real> divide(Real a, Real b) {
  Real remainder = std::fmod(a, b);
  if (b == 0) return {a / b, remainder};
  Real quotient = (a - remainder) / b;
  if (remainder != 0 && (remainder < 0) != (b < 0)) {
    remainder += b;
    quotient -= 1;
  }
  const Real below = std::floor(quotient);
  const Real whole = quotient - below > Real{0.5} ? below + 1 : below;
  return {quotient == 0 ? std::copysign(Real{0}, a / b) : whole,
          remainder == 0 ? std::copysign(Real{0}, b) : remainder};
}

Division<std::int64_t> divide(std::int64_t a, std::int64_t b) {
  // The one quotient that can overflow is the least value's by -1, and it wraps.
  if (b == -1) return {static_cast<std::int64_t>(-static_cast<std::uint64_t>(a)), 0};
  if (a % b != 0 && (a < 0) != (b < 0)) return {(a / b) - 1, (a % b) + b};
  return {a / b, a % b};
}

Division<std::uint64_t> divide(std::uint64_t a, std::uint64_t b) { return {a / b, a % b}; }

template <std::integral Integer>
std::uint64_t power(Integer base, Integer exponent) {
  if constexpr (std::is_signed_v<Integer>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
  }
  // For 1 and -1 only the exponent's parity matters, and its unsigned form has the same.
  std::uint64_t result = 1;
  std::uint64_t square = base;
  for (std::uint64_t bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return result;
}

// C's functions are taken in f64 whatever the dtype. A root or a rounding still comes out exactly.
template <std::floating_point Real>
double arithmetic(const ir::Operation& operation, DType /*dtype*/, Real a, Real b, Real c) {
  // clang-format off
  switch (operation.op) {
    case Op::neg:          return -a;
    case Op::abs:          return std::abs(a);
    case Op::add:          return a + b;
    case Op::sub:          return a - b;
    case Op::mul:          return a * b;
    case Op::div:          return a / b;
    case Op::fma:          return std::fma(a, b, c);
    case Op::floor_divide: return divide(a, b).quotient;
    case Op::remainder:    return divide(a, b).remainder;
    case Op::minimum:      return a < b || std::isnan(a) ? a : b;
    case Op::maximum:      return a > b || std::isnan(a) ? a : b;
    default:               return c_function(operation.op).address(a, b);
  }
  // clang-format on
}

// Works modulo 2^64, which the cast to a narrower dtype turns into that dtype's own wrapping.
template <std::integral Integer>
std::uint64_t arithmetic(const ir::Operation& operation, DType dtype, Integer a, Integer b, Integer /*c*/) {
  const Op op = operation.op;
  if (b == 0 && (op == Op::floor_divide || op == Op::remainder)) throw jit::Fault(op, operation.origin);
  const std::uint64_t x = a;
  const std::uint64_t y = b;
  const bool negative = std::is_signed_v<Integer> && (x >> 63) != 0;
  const bool shifts_out = y >= 8 * static_cast<std::uint64_t>(ir::byte_width(dtype));
  // clang-format off
  switch (op) {
    case Op::neg:          return -x;
    case Op::abs:          return negative ? -x : x;
    case Op::add:          return x + y;
    case Op::sub:          return x - y;
    case Op::mul:          return x * y;
    case Op::pow:          return power(a, b);
    case Op::floor_divide: return divide(a, b).quotient;
    case Op::remainder:    return divide(a, b).remainder;
    case Op::minimum:      return a < b ? a : b;
    case Op::maximum:      return a > b ? a : b;
    case Op::bit_not:      return dtype == bool_ ? x ^ 1 : ~x;
    case Op::bit_and:      return x & y;
    case Op::bit_or:       return x | y;
    case Op::bit_xor:      return x ^ y;
    case Op::shift_left:   return shifts_out ? 0 : x << y;
    case Op::shift_right:  return shifts_out ? -std::uint64_t{negative} : static_cast<std::uint64_t>(a >> y);
    default:               ir::internal_error("the interpreter has no such op on integers");
  }
  // clang-format on
}

// `T` is what the operands' dtype computes in: float, double, or 64 bits of the same signedness.
template <class T>
Literal apply_as(const ir::Operation& operation, std::span<const Literal> operands) {
  const auto operand = [&](std::size_t i) {
    if (i >= operands.size()) return T{};
    return std::floating_point<T> ? static_cast<T>(operands[i].to_double())
                                  : static_cast<T>(operands[i].bits);
  };
  const T a = operand(0);
  const T b = operand(1);
  // clang-format off
  switch (operation.op) {
    case Op::equal:      return {bool_, a == b};
    case Op::not_equal:  return {bool_, a != b};
    case Op::less:       return {bool_, a < b};
    case Op::less_equal: return {bool_, a <= b};
    default:             break;
  }
  // clang-format on
  const auto result = arithmetic(operation, operands[0].dtype, a, b, operand(2));
  if constexpr (std::floating_point<T>) {
    return Literal::from_double(result);
  } else {
    return Literal::from_int(static_cast<std::int64_t>(result));
  }
}

}  // namespace

Literal apply_elementwise(const ir::Operation& operation, std::span<const Literal> operands) {
  if (operation.op == Op::copy || operation.op == Op::cast) return operands[0];
  if (operation.op == Op::where) return operands[0].bits != 0 ? operands[1] : operands[2];
  const DType dtype = operands[0].dtype;
  switch (ir::info(dtype).kind) {
    case ir::DTypeKind::floating:
      return dtype == f64 ? apply_as<double>(operation, operands) : apply_as<float>(operation, operands);
    case ir::DTypeKind::complex:
      return apply_complex(operation.op, operands);
    case ir::DTypeKind::signed_integer:
      return apply_as<std::int64_t>(operation, operands);
    case ir::DTypeKind::unsigned_integer:
    case ir::DTypeKind::boolean:
      break;
  }
  return apply_as<std::uint64_t>(operation, operands);
}

}  // namespace weft::reference

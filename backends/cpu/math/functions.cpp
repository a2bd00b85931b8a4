#include "backends/cpu/math/functions.h"

#include <bit>
#include <limits>
#include <numbers>

#include "backends/cpu/math/coefficients.h"
#include "backends/cpu/math/library.h"
#include "backends/cpu/math/wide_coefficients.h"

namespace weft::cpu::math {
namespace {

using std::numbers::inv_pi, std::numbers::ln2, std::numbers::log2e, std::numbers::pi;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr int fraction_bits = 23;
constexpr int exponent_bias = 127;
// Adding this to a small f32 rounds it to an integer, which the low bits of the sum then hold.
constexpr float rounder = 0x1.8p23F;

constexpr std::int32_t bits_of(float value) { return std::bit_cast<std::int32_t>(value); }

/// By Horner's rule, which takes the fewest instructions. Other elements hide its latency.
template <class Float, std::size_t Count>
Expr polynomial(Expr x, const std::array<Float, Count>& coefficients) {
  Expr sum = x.like(coefficients.back());
  for (const Float c : llvm::drop_begin(llvm::reverse(coefficients))) sum = fma(sum, x, c);
  return sum;
}

/// r + r^3 P(r^2).
Expr odd_polynomial(Expr r, const auto& coefficients) {
  const Expr square = r * r;
  return fma(r * square, polynomial(square, coefficients), r);
}

/// Whether AVX-512's vscalefps is there and worth a whole register.
bool can_scale_natively(Expr x) {
  const VectorUnit unit = x.context->unit;
  return unit.instructions == InstructionSet::avx512 && unit.bytes == 64 && x.lanes() > 8;
}

/// p * 2^n by vscalefps.
Expr scale_natively(Expr p, Expr n) {
  llvm::IRBuilder<>& builder = p.builder();
  llvm::Value* all_lanes = builder.getInt16(0xffff);
  llvm::Value* current_rounding = builder.getInt32(4);
  return call_by_register("llvm.x86.avx512.mask.scalef.ps.512", {p, n, p}, {all_lanes, current_rounding});
}

/// p * 2^n, where the low bits of `biased` hold n plus twice the exponent's bias, and `x` has the sign of n.
/// 2^n may be out of range, so it is split into two factors. Only the second product rounds. At the least n,
/// the second factor is exactly 0, which spares exp(-inf) a slow underflow.
template <class Float>
Expr scale_in_two_steps(Expr p, Expr biased, Expr x) {
  constexpr DType integer = sizeof(Float) == 4 ? i32 : i64;
  constexpr int digits = std::numeric_limits<Float>::digits;
  constexpr auto factor = static_cast<Float>(std::int64_t{1} << digits);
  const Expr first = where(x.reinterpret(integer) < 0, x.like(1 / factor), factor);
  const Expr second = (biased.reinterpret(integer) << (digits - 1)) - first.reinterpret(integer);
  return p * first * second.reinterpret(p.dtype);
}

/// exp(x) = 2^n exp(r), where x = n log(2) + r.
Expr exp(Expr x) {
  const Expr clamped = at_least(at_most(x, 104.5), -104.5);  // So |n| <= 151.
  constexpr float offset = rounder + 2 * exponent_bias;
  const Expr biased = fma(clamped, log2e, offset);
  const Expr n = biased - offset;
  constexpr auto ln2_head = static_cast<float>(ln2);
  const Expr r = fma(n, ln2_head - ln2, fma(n, -ln2_head, clamped));
  const Expr p = fma(r, polynomial(r, exp_p), 1);
  return can_scale_natively(x) ? scale_natively(p, n) : scale_in_two_steps<float>(p, biased, clamped);
}

/// The same in f64. Taylor's series is within a thirtieth of an ULP at this degree, so it needs no fit.
Expr wide_exp(Expr x) {
  const Expr clamped = at_least(at_most(x, 745.8), -745.8);  // So |n| <= 1076.
  constexpr double offset = 0x1.8p52 + 2 * 1023;
  const Expr biased = fma(clamped, log2e, offset);
  const Expr n = biased - offset;
  constexpr double ln2_tail = 0x1.abc9e3b39803fp-56;
  const Expr r = fma(n, -ln2_tail, fma(n, -ln2, clamped));
  int degree = 13;
  double factorial = 6'227'020'800;
  Expr p = x.like(1 / factorial);
  while (degree > 0) p = fma(p, r, 1 / (factorial /= degree--));
  return scale_in_two_steps<double>(p, biased, clamped);
}

/// log(x) = n log(2) + log(1 + r), where x = 2^n (1 + r).
Expr log(Expr x) {
  // Measured from sqrt(1/2), the exponent field is n. Subnormals are first scaled to normal numbers.
  constexpr std::int32_t origin = bits_of(std::numbers::sqrt2_v<float> / 2);
  const Expr scaled = (x * 0x1p23F).reinterpret(i32) - (23 << fraction_bits);
  const Expr distance = where(x < std::numeric_limits<float>::min(), scaled, x.reinterpret(i32)) - origin;
  const Expr n = (distance >> fraction_bits).convert(f32);
  const Expr r = ((distance & ((1 << fraction_bits) - 1)) + origin).reinterpret(f32) - 1;
  const Expr y = fma(n, ln2, fma(r * r, polynomial(r, log_p), r));

  const Expr outside = where(x == 0, x.like(-infinity), std::numeric_limits<float>::quiet_NaN());
  return where(x > 0, where(x == infinity, x, y), outside);
}

/// log(1 + u): the logarithm of the sum, and what that has rounded away.
Expr log_of_one_plus(Expr u) {
  const Expr sum = u + 1;
  return log(sum) + where(sum < 0x1p24F, (u - (sum - 1)) / sum, 0);
}

/// asinh or acosh, as log(1 + u). Where a square in `u` might overflow, both are log(2 x).
Expr area(Expr x, Expr u) {
  const Expr is_large = x > 0x1p26F;
  return log_of_one_plus(where(is_large, x, u)) + where(is_large, x.like(ln2), 0);
}

Expr sqrt(Expr x) { return intrinsic(llvm::Intrinsic::sqrt, x); }

Expr asinh(Expr x) {
  const Expr a = fabs(x);
  return copysign(area(a, fma(a, a / (sqrt(fma(a, a, 1)) + 1), a)), x);
}

Expr acosh(Expr x) {
  const Expr t = where(x < 1, std::numeric_limits<float>::quiet_NaN(), x - 1);
  return area(x, t + sqrt(fma(t, t, t + t)));
}

/// In f64, where no square of an f32 leaves the range.
Expr hypot(Expr a, Expr b) {
  const Expr x = a.convert(f64);
  const Expr y = b.convert(f64);
  return where((fabs(a) == infinity) | (fabs(b) == infinity), infinity, sqrt(x * x + y * y).convert(f32));
}

/// The addition theorem on |x| = h + r, where h = n log(2) / 2 and so tanh(h) = (2^n - 1) / (2^n + 1).
template <class Float>
Expr tanh(Expr x, const auto& coefficients) {
  using Limits = std::numeric_limits<Float>;
  const Expr magnitude = at_most(fabs(x), sizeof(Float) == 4 ? 10 : 20);  // Here the result is exactly 1.
  constexpr auto offset =
      static_cast<double>((std::int64_t{3} << (Limits::digits - 2)) + Limits::max_exponent - 1);
  const Expr biased = fma(magnitude, 2 * log2e, offset);
  // One part is enough for log(2): its error grows with n, while tanh flattens as 2^-n.
  const Expr t = odd_polynomial(fma(biased - offset, -ln2 / 2, magnitude), coefficients);
  const Expr power =
      (biased.reinterpret(sizeof(Float) == 4 ? i32 : i64) << (Limits::digits - 1)).reinterpret(x.dtype);
  const Expr below = power - 1;
  const Expr above = power + 1;
  return copysign(fma(above, t, below) / fma(below, t, above), x);
}

/// One rational function, written n / (n + d) so that the rounding of n and d fades as erf nears 1.
Expr erf(Expr x) {
  const Expr magnitude = at_most(fabs(x), 3.92F);  // Here the result is exactly 1.
  const Expr n = fma(magnitude, polynomial(magnitude, erf_p), magnitude);
  const Expr d = fma(magnitude, polynomial(magnitude, erf_q), 1);
  return copysign(n / (n + d), x);
}

/// In f64 such a function is too ill-conditioned to fit, so there are two pieces.
Expr wide_erf(Expr x) {
  const Expr magnitude = at_most(fabs(x), 6);  // Here the result is exactly 1.
  const Expr near = fma(magnitude, polynomial(magnitude * magnitude, wide_erf_p), magnitude);
  const Expr far = x.like(1) - wide_exp(polynomial(magnitude - 1, wide_erf_tail_p));
  return copysign(where(magnitude > 1, far, near), x);
}

/// sin(magnitude - n pi), negated where the top bit of `sign` is set.
Expr reduced_sine(Expr magnitude, Expr n, Expr sign) {
  // Three parts of pi, so that r keeps its precision next to a zero of the function.
  constexpr auto head = static_cast<float>(pi);
  constexpr auto middle = static_cast<float>(pi - head);
  constexpr double beyond_f64 = 0x1.1a62633145c07p-53;
  constexpr double tail = pi - head - middle + beyond_f64;
  const Expr r = fma(n, -tail, fma(n, -middle, fma(n, -head, magnitude)));
  return (odd_polynomial(r, sin_p).reinterpret(i32) ^ sign).reinterpret(f32);
}

/// `y` where three parts of pi are enough for `x`, and SLEEF's function `name` elsewhere.
Expr unless_huge(ir::Op op, Expr x, Expr y) {
  return rarely(fabs(x) > 0x1p18F, [&] { return call_library(op, x); }, y);
}

/// sin(|x|) = (-1)^n sin(|x| - n pi).
Expr sin(Expr x) {
  const Expr magnitude = fabs(x);
  const Expr biased = fma(magnitude, inv_pi, rounder);
  const Expr sign = (biased.reinterpret(i32) << 31) ^ (x.reinterpret(i32) & bits_of(-0.0F));
  return unless_huge(ir::Op::sin, x, reduced_sine(magnitude, biased - rounder, sign));
}

/// cos(x) = (-1)^n sin(|x| - (n - 1/2) pi).
Expr cos(Expr x) {
  const Expr magnitude = fabs(x);
  const Expr biased = fma(magnitude, inv_pi, 0.5) + rounder;
  return unless_huge(ir::Op::cos, x,
                     reduced_sine(magnitude, biased - rounder - 0.5, biased.reinterpret(i32) << 31));
}

}  // namespace

Expr elementary_function(ir::Op op, llvm::ArrayRef<Expr> operands) {
  if (const Expr x = operands.front(); x.dtype == f32) {
    switch (op) {
      case ir::Op::exp:
        return exp(x);
      case ir::Op::log:
        return log(x);
      case ir::Op::tanh:
        return tanh<float>(x, tanh_p);
      case ir::Op::erf:
        return erf(x);
      case ir::Op::asinh:
        return asinh(x);
      case ir::Op::acosh:
        return acosh(x);
      case ir::Op::hypot:
        return hypot(x, operands.back());
      case ir::Op::sin:
        return sin(x);
      case ir::Op::cos:
        return cos(x);
      default:
        break;
    }
  }
  if (op == ir::Op::exp) return wide_exp(operands.front());
  if (op == ir::Op::tanh) return tanh<double>(operands.front(), wide_tanh_p);
  if (op == ir::Op::erf) return wide_erf(operands.front());
  return call_library(op, operands);
}

}  // namespace weft::cpu::math

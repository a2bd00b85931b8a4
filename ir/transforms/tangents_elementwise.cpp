#include <limits>
#include <numbers>
#include <utility>

#include "ir/diagnostics.h"
#include "ir/special/functions.h"
#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

// b a^(b - 1). At a tiny base the power alone may overflow, so a small exponent multiplies before the base
// divides.
Expr wide_power_slope(Expr a, Expr b) {
  const auto is_small = [](Expr x, double bound) { return less(0, abs(x)) & less(abs(x), bound); };
  const Expr divides = is_small(a, 0x1p-600) & is_small(b, 0.5);
  return b * op(Op::pow, {a, where(divides, b, b - 1)}) / where(divides, a, 1);
}

// In f64, where b - 1 is exact and a power of an f32 that is out of its range is still a number. Where the
// formulas would give 0 times infinity, the function is constant.
Expr power_tangent(Expr base, Expr exponent, Expr da, Expr db) {
  const Expr a = cast(base, f64);
  const Expr b = cast(exponent, f64);
  const Expr has_inverse = less(std::numeric_limits<double>::min(), abs(a));
  const Expr nonzero = where(equal(b, 0), where(has_inverse, a, 1), a);
  const Expr slope = base.dtype() == f64 ? wide_power_slope(nonzero, b) : b * op(Op::pow, {nonzero, b - 1});
  const Expr y = op(Op::pow, {a, b});
  const Expr logarithm = log(where(equal(a, 0) | equal(y, 0), 1, a));
  return da * cast(slope, base.dtype()) + db * cast(y * logarithm, base.dtype());
}

// Of the angle of the point (b, a), which is scaled so that no square leaves the range. The origin and the
// points at infinity have a slope of 0.
Expr angle_tangent(Expr a, Expr b, Expr da, Expr db) {
  const Expr largest = op(Op::stop_gradient, {maximum(abs(a), abs(b))});
  const Expr is_flat = equal(largest, 0) | equal(largest, infinity);
  const Expr size = where(is_flat, 1, largest);
  const Expr u = where(is_flat, 0, a) / size;
  const Expr v = where(is_flat, 0, b) / size;
  const Expr squares = where(is_flat, 1, u * u + v * v);
  return da * (v / squares / size) - db * (u / squares / size);
}

Expr sign_of(Expr x) { return op(Op::copysign, {x.filled(1), op(Op::stop_gradient, {x})}); }

// Of the distance of that point from the origin, scaled likewise. At the origin the slope is 0.
Expr length_tangent(Expr a, Expr b, Expr da, Expr db) {
  const Expr largest = op(Op::stop_gradient, {maximum(abs(a), abs(b))});
  const Expr at_origin = equal(largest, 0);
  const auto scaled = [&](Expr x) {
    return where(equal(abs(x), infinity), sign_of(x), where(at_origin, 0, x / largest));
  };
  const Expr u = scaled(a);
  const Expr v = scaled(b);
  const Expr length = sqrt(where(at_origin, 1, u * u + v * v));
  return da * (u / length) + db * (v / length);
}

// 1 - a^2. The factored form cancels in the next derivative near 0, and the plain one near 1.
Expr one_less_square(Expr a) { return where(less(abs(a), 0.5), 1 - a * a, (1 - a) * (1 + a)); }

// As |y| nears 1, 1 - |y| cancels. It equals exp(-2 |a|) (1 + |y|).
Expr tanh_slope(Expr a, Expr y) {
  const Expr above_one = 1 + abs(y);
  return where(less(abs(a), 1), 1 - y * y, exp(abs(a) * -2) * (above_one * above_one));
}

// Likewise, 1 - y equals exp(-a) y.
Expr sigmoid_slope(Expr a, Expr y) { return y * where(less(a, 1), 1 - y, exp(-abs(a)) * y); }

// A tie shares equally. Selecting, and not multiplying by 0, keeps the loser's infinities out.
Expr winner_tangent(Expr a_wins, Expr b_wins, Expr da, Expr db) {
  return where(a_wins, da, where(b_wins, db, (da + db) * 0.5));
}

// Equal infinities have no difference, and share equally too.
Expr logaddexp_tangent(Expr a, Expr b, Expr da, Expr db) {
  const Expr gap = where(equal(a, b) & is_nan(a - b), 0, a - b);
  return da * op(Op::sigmoid, {gap}) + db * op(Op::sigmoid, {-gap});
}

// In the lower tail 1 + erf cancels, and Laplace's continued fraction gives its ratio to the density.
Expr gelu_slope(Expr argument) {
  const Expr x = within_bell(argument);
  const auto [tail, depth] = x.dtype() == f32 ? std::pair{3, 12} : std::pair{4, 32};
  const Expr in_tail = less(x, -tail);
  const Expr distance = where(in_tail, -x, tail);
  // The fraction so far is numerator / denominator. The terms are scaled to stay near 1.
  const Expr inverse_square = 1 / (distance * distance);
  Expr numerator = x.filled(1);
  Expr denominator = numerator;
  for (int term = depth; term > 0; --term)
    numerator = std::exchange(denominator, denominator + term * inverse_square * numerator);
  const Expr density = bell(x, 0.5) * (inv_sqrtpi / sqrt2);
  const Expr below = where(in_tail, density * (numerator / (denominator * distance)),
                           0.5 + 0.5 * op(Op::erf, {x * (sqrt2 / 2)}));
  return below + x * density;
}

}  // namespace

Expr elementwise_tangent(const Application& at) {
  const Expr a = at.x.front();
  const Expr b = at.x.back();
  const Expr da = at.dx.front();
  const Expr db = at.dx.back();
  const Expr y = at.y;
  // clang-format off
  switch (at.operation.op) {
    case Op::copy:
    case Op::cast:      return da;
    case Op::neg:       return -da;
    case Op::abs:       return where(less(a, 0), -da, da);
    case Op::sqrt:      return da * (0.5 / y);
    case Op::cbrt:      return da / (3 * y * y);
    case Op::hypot:     return length_tangent(a, b, da, db);
    case Op::copysign:  return da * (sign_of(a) * sign_of(b));
    case Op::exp2:      return da * (y * std::numbers::ln2);
    case Op::log10:     return da * std::numbers::log10e / a;
    case Op::asinh:     return da / op(Op::hypot, {a, a.filled(1)});
    case Op::acosh:     return da / sqrt(a - 1) / sqrt(a + 1);
    case Op::atanh:     return da / one_less_square(a);
    case Op::exp:       return da * y;
    case Op::expm1:     return da * exp(a);
    case Op::log:       return da / a;
    case Op::log1p:     return da / (1 + a);
    case Op::log2:      return da / (a * std::numbers::ln2);
    case Op::sin:       return da * op(Op::cos, {a});
    case Op::cos:       return da * -op(Op::sin, {a});
    case Op::tan:       return da * (1 + y * y);
    case Op::asin:      return da / sqrt(one_less_square(a));
    case Op::acos:      return -da / sqrt(one_less_square(a));
    case Op::atan:      return angle_tangent(a, a.filled(1), da, {});
    case Op::sinh:      return da * op(Op::cosh, {a});
    case Op::cosh:      return da * op(Op::sinh, {a});
    case Op::tanh:      return da * tanh_slope(a, y);
    case Op::erf:       return da * (bell(within_bell(a), 1) * (2 * inv_sqrtpi));
    case Op::lgamma:    return da * op(make_special(Op::digamma), {a});
    case Op::add:       return da + db;
    case Op::sub:       return da - db;
    case Op::mul:       return da * b + a * db;
    case Op::div:       return (da - y * db) / b;
    case Op::pow:       return power_tangent(a, b, da, db);
    case Op::atan2:     return angle_tangent(a, b, da, db);
    case Op::remainder: return da - op(Op::floor_divide, {a, b}) * db;
    case Op::minimum:   return winner_tangent(less(a, b), less(b, a), da, db);
    case Op::maximum:   return winner_tangent(less(b, a), less(a, b), da, db);
    case Op::where:     return where(a, at.dx[1], db);
    case Op::fma:       return da * at.x[1] + a * at.dx[1] + db;
    case Op::logaddexp: return logaddexp_tangent(a, b, da, db);
    case Op::gelu:      return da * gelu_slope(a);
    case Op::sigmoid:   return da * sigmoid_slope(a, y);
    case Op::relu:      return where(equal(y, 0), 0, da);
    default:            internal_error("an op has no derivative");
  }
  // clang-format on
}

}  // namespace weft::ir::autodiff

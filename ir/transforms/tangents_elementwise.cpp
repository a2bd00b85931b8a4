#include <array>
#include <numbers>

#include "ir/diagnostics.h"
#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;
using std::numbers::sqrt2;

// Reflects what is below 1/2, recurs up to where the asymptotic series is exact in f64, and sums that. Each
// arm gets a harmless argument where it is not chosen, so that the next derivative has no NaN either.
Expr digamma(Expr argument) {
  constexpr int shift = 10;
  constexpr std::array bernoulli_terms{1.0 / 12,  -691.0 / 32760, 1.0 / 132, -1.0 / 240,
                                       1.0 / 252, -1.0 / 120,     1.0 / 12};
  const Expr given = cast(argument, f64);
  const Expr reflects = less(given, 0.5);
  const Expr x = where(reflects, 1 - given, given);
  const Expr far = x + shift;
  const Expr inverse_square = 1 / (far * far);
  Expr series = x.filled(0);
  for (const double term : bernoulli_terms) series = (series + term) * inverse_square;
  Expr value = op(Op::log, {far}) - 0.5 / far - series;
  for (int i = 0; i < shift; ++i) value = value - 1 / (x + i);
  const Expr turn = where(reflects, given - op(Op::round, {given}), 0.25);
  return cast(value - where(reflects, pi / op(Op::tan, {pi * turn}), 0), argument.dtype());
}

// Where the formulas would give 0 times infinity, the function is constant.
Expr power_tangent(Expr a, Expr b, Expr da, Expr db, Expr y) {
  const Expr lowered = op(Op::pow, {where(op(Op::bit_and, {equal(a, 0), equal(b, 0)}), 1, a), b - 1});
  return da * (b * lowered) + db * (y * op(Op::log, {where(equal(a, 0), 1, a)}));
}

// A tie shares equally. Selecting, and not multiplying by 0, keeps the loser's infinities out.
Expr winner_tangent(Expr a_wins, Expr b_wins, Expr da, Expr db) {
  return where(a_wins, da, where(b_wins, db, (da + db) * 0.5));
}

// Equal infinities have no difference, and share equally too.
Expr logaddexp_tangent(Expr a, Expr b, Expr da, Expr db) {
  const Expr gap = where(op(Op::bit_and, {equal(a, b), is_nan(a - b)}), 0, a - b);
  return da * op(Op::sigmoid, {gap}) + db * op(Op::sigmoid, {-gap});
}

Expr gelu_slope(Expr x) {
  const Expr below = 0.5 + 0.5 * op(Op::erf, {x * (sqrt2 / 2)});
  return below + x * (op(Op::exp, {x * x * -0.5}) * (inv_sqrtpi / sqrt2));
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
    case Op::exp:       return da * y;
    case Op::expm1:     return da * op(Op::exp, {a});
    case Op::log:       return da / a;
    case Op::log1p:     return da / (1 + a);
    case Op::log2:      return da / (a * std::numbers::ln2);
    case Op::sin:       return da * op(Op::cos, {a});
    case Op::cos:       return da * -op(Op::sin, {a});
    case Op::tan:       return da * (1 + y * y);
    case Op::asin:      return da / op(Op::sqrt, {(1 - a) * (1 + a)});
    case Op::acos:      return -da / op(Op::sqrt, {(1 - a) * (1 + a)});
    case Op::atan:      return da / (1 + a * a);
    case Op::sinh:      return da * op(Op::cosh, {a});
    case Op::cosh:      return da * op(Op::sinh, {a});
    case Op::tanh:      return da * (1 - y * y);
    case Op::erf:       return da * (op(Op::exp, {-(a * a)}) * (2 * inv_sqrtpi));
    case Op::lgamma:    return da * digamma(a);
    case Op::add:       return da + db;
    case Op::sub:       return da - db;
    case Op::mul:       return da * b + a * db;
    case Op::div:       return (da - y * db) / b;
    case Op::pow:       return power_tangent(a, b, da, db, y);
    case Op::atan2:     return (da * b - a * db) / (a * a + b * b);
    case Op::remainder: return da - op(Op::floor_divide, {a, b}) * db;
    case Op::minimum:   return winner_tangent(less(a, b), less(b, a), da, db);
    case Op::maximum:   return winner_tangent(less(b, a), less(a, b), da, db);
    case Op::where:     return where(a, at.dx[1], db);
    case Op::fma:       return da * at.x[1] + a * at.dx[1] + db;
    case Op::logaddexp: return logaddexp_tangent(a, b, da, db);
    case Op::gelu:      return da * gelu_slope(a);
    case Op::sigmoid:   return da * (y * (1 - y));
    case Op::relu:      return where(less(0, y), da, 0);
    default:            internal_error("an op has no derivative");
  }
  // clang-format on
}

}  // namespace weft::ir::autodiff

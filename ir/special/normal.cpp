// The complementary error function, the normal distribution function, and their inverses.
#include <numbers>

#include "ir/special/coefficients.h"
#include "ir/special/formulas.h"

namespace weft::ir::special {
namespace {

using std::numbers::sqrt2;

// Beyond it a bell curve is 0 in every type.
constexpr double bell_edge = 40;

Expr capped_at_edge(Expr z) { return where(less(bell_edge, z), bell_edge, z); }

// exp(scale z^2), where `scale` is a power of two. The rounding of the square would cost z^2 places.
Expr exp_of_square(Expr z, double scale) {
  const Expr square = z * z;
  return exp(square * scale) * fused(fused(z, z, -square), z.filled(scale), 1);
}

// 1 / (2 erfcx(z)) for z >= 0. It is exact at 0, and no finite z makes it overflow.
Expr half_inverse_erfcx(Expr z) { return fused(z, polynomial(3 / (z + 3), fits::erfcx), 0.5); }

// erfinv(x) / x, from 1 - x^2.
Expr erfinv_ratio(Expr complement) {
  const Expr w = -log(complement);
  const Expr root = sqrt(w);
  const Expr far = root * polynomial(1 / sqrt(root), fits::erfinv_far);
  return where(less(w, 9), polynomial(w, fits::erfinv_near), where(equal(complement, 0), w, far));
}

}  // namespace

Expr erfc(Expr x) {
  const Expr z = capped_at_edge(abs(x));
  const Expr tail = exp_of_square(z, -1) / (2 * half_inverse_erfcx(z));
  return where(less(x, 0), 2 - tail, tail);
}

Expr erfcx(Expr x) {
  const Expr z = abs(x);
  const Expr falling = where(equal(z, infinity), 0, 0.5 / half_inverse_erfcx(z));
  return where(less(x, 0), 2 * exp_of_square(capped_at_edge(z), 1) - falling, falling);
}

Expr ndtr(Expr x) {
  const Expr z = capped_at_edge(abs(x));
  const Expr tail = exp_of_square(z, -0.5) / (4 * half_inverse_erfcx(z * (sqrt2 / 2)));
  return where(less(x, 0), tail, 1 - tail);
}

// One logarithm serves both tails. On the right, what 1 - tail rounds away is added back.
Expr log_ndtr(Expr x) {
  const Expr is_left = less(x, 0);
  const Expr near = capped_at_edge(abs(x));
  const Expr z = where(is_left & is_finite(x), -x, near);
  const Expr scaled_tail = 0.25 / half_inverse_erfcx(z * (sqrt2 / 2));
  const Expr tail = exp_of_square(near, -0.5) * scaled_tail;
  const Expr rest = 1 - tail;
  return log(where(is_left, scaled_tail, rest)) + where(is_left, x * -0.5 * x, (1 - rest) - tail);
}

Expr erfinv(Expr x) { return x * erfinv_ratio((1 - x) * (1 + x)); }

Expr ndtri(Expr p) { return (p - 0.5) * (2 * sqrt2) * erfinv_ratio(4 * p * (1 - p)); }

}  // namespace weft::ir::special

// The derivatives of lgamma. Below 0 they follow from digamma(1 - x) - digamma(x) = pi cot(pi x).
#include <array>
#include <cmath>
#include <numbers>

#include "ir/special/coefficients.h"
#include "ir/special/formulas.h"

namespace weft::ir::special {
namespace {

Expr off_nearest_integer(Expr x) { return x - op(Op::round, {x}); }

// pi cot(pi r) for |r| <= 1/2.
Expr pi_cotangent(Expr r) { return fused(r * -4, r, 1) * polynomial(r * r, fits::cotangent) / r; }

// Its derivative number n, as a polynomial in its value c, since c' = -(pi^2 + c^2).
Expr cotangent_derivative(int n, Expr c) {
  constexpr double pi_squared = std::numbers::pi * std::numbers::pi;
  std::vector<double> powers{0, 1};
  for (int i = 0; i < n; ++i) {
    std::vector<double> next(powers.size() + 1);
    for (std::size_t k = 1; k < powers.size(); ++k) {
      next[k - 1] -= static_cast<double>(k) * pi_squared * powers[k];
      next[k + 1] -= static_cast<double>(k) * powers[k];
    }
    powers = std::move(next);
  }
  const bool is_odd = n % 2 == 0;
  std::vector<double> of_square;
  for (std::size_t k = is_odd ? 1 : 0; k < powers.size(); k += 2) of_square.push_back(powers[k]);
  const Expr even = polynomial(c * c, of_square);
  return is_odd ? c * even : even;
}

Expr whole_power(Expr x, int n) {
  if (n == 1) return x;
  const Expr half = whole_power(x, n / 2);
  return n % 2 == 0 ? half * half : half * half * x;
}

// n! times the sum of (x + k)^-(n + 1) over all k >= 0: a few terms, and Euler and Maclaurin's series for the
// rest. A root of n! enters each base, since the powers alone might underflow.
Expr sum_of_inverse_powers(int n, Expr x, DType precision) {
  constexpr std::array bernoulli{1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,    5.0 / 66,
                                 -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798};
  const auto [shift, terms] = precision == f64 ? std::pair{11, 9} : std::pair{5, 5};
  const double root = std::pow(std::tgamma(n + 1), 1.0 / (n + 1));
  std::vector<double> series;
  double weight = (n + 1) / 2.0;
  for (int k = 1; k <= terms; ++k) {
    series.push_back(bernoulli[k - 1] * weight);
    weight *= (2.0 * k + n) * (2 * k + n + 1) / ((2 * k + 1) * (2 * k + 2));
  }
  const Expr u = 1 / (x + shift);
  const Expr rest = fused(u, fused(u, polynomial(u * u, series), 0.5), 1.0 / n);
  Expr total = whole_power(u * root, n) * root * rest;
  for (int k = shift - 1; k >= 0; --k) total = total + whole_power(root / (x + k), n + 1);
  return total;
}

}  // namespace

// Both terms have the sign of the distance from the positive root, so nothing cancels there.
Expr digamma(Expr x) {
  constexpr double root = 0x1.762d86356be3fp+0;
  constexpr double beyond_f64 = 0x1.b86a722197829p-54;
  const double head = x.dtype() == f64 ? root : static_cast<double>(static_cast<float>(root));
  const Expr reflects = less(x, 0);
  const Expr z = where(reflects, 1 - x, x);
  const Expr distance = z - head - (root - head + beyond_f64);
  const Expr value = fused(polynomial(2 / (z + 2), fits::digamma), distance / z,
                           log_of_one_plus(distance * (1 / (root + 1))));
  const Expr r = off_nearest_integer(x);
  const Expr reflected = where(equal(r, 0), not_a_number, value - pi_cotangent(r));
  return where(reflects, reflected, where(equal(x, infinity), x, value));
}

Expr polygamma(int n, Expr x, DType precision) {
  const Expr reflects = less(x, 0);
  const Expr total = sum_of_inverse_powers(n, where(reflects, 1 - x, x), precision);
  const Expr reflected = -total - cotangent_derivative(n, pi_cotangent(off_nearest_integer(x)));
  return where(reflects, reflected, n % 2 == 1 ? total : -total);
}

}  // namespace weft::ir::special

#pragma once

#include "ir/expr.h"
#include "ir/special/fit.h"

// The formulas of the special functions, on f32 or f64. They are also differentiated in forward mode, so each
// arm of a `where` is smooth up to its ends, and a clamp is a `where`: `minimum` would halve the slope at a
// tie.
namespace weft::ir::special {

using namespace formula;

/// a * b + c, rounded once.
inline Expr fused(Expr a, Expr b, const Arg& c) {
  return op(Op::fma, {a, b, c.number ? a.filled(*c.number) : c.expr});
}

/// The polynomial with these coefficients, the constant one first.
inline Expr polynomial(Expr x, std::span<const double> coefficients) {
  Expr total = x.filled(coefficients.back());
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) total = fused(total, x, coefficients[i]);
  return total;
}

/// `fit` at `x`.
inline Expr polynomial(Expr x, const Fit& fit) {
  return polynomial(x - fit.centre, x.dtype() == f64 ? fit.wide : fit.narrow);
}

/// log(1 + x) for a finite x, by the logarithm, which is faster, and what the sum has rounded away.
inline Expr log_of_one_plus(Expr x) {
  const Expr rounded = 1 + x;
  return log(rounded) + (x - (rounded - 1)) / rounded;
}

Expr erfc(Expr x);                      ///< Op::erfc.
Expr erfcx(Expr x);                     ///< Op::erfcx.
Expr erfinv(Expr x);                    ///< Op::erfinv.
Expr ndtr(Expr x);                      ///< Op::ndtr.
Expr log_ndtr(Expr x);                  ///< Op::log_ndtr.
Expr ndtri(Expr p);                     ///< Op::ndtri.
Expr scaled_bessel(int order, Expr x);  ///< Op::i0e or Op::i1e.
Expr digamma(Expr x);                   ///< Op::digamma.

// The others take f64, and are as accurate as a result of the type `precision` needs.

/// Derivative number `n` of digamma, from 1 on.
Expr polygamma(int n, Expr x, DType precision);
/// Op::gammainc, or with `upper` Op::gammaincc.
Expr incomplete_gamma(Expr a, Expr x, bool upper, DType precision);
/// Op::betainc.
Expr incomplete_beta(Expr a, Expr b, Expr x, DType precision);
/// The derivative of Op::gammainc by x. Its own at x = 0 cost more, and are right only if it is `to_vary`.
Expr gamma_density(Expr a, Expr x, bool to_vary);
/// The same of Op::betainc.
Expr beta_density(Expr a, Expr b, Expr x, bool to_vary);

}  // namespace weft::ir::special

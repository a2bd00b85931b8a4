#pragma once

#include "ir/matrices.h"

namespace weft::ir::formula {

/// Up to this side a batch of matrices runs in lanes, which no library can match.
inline constexpr std::int64_t largest_small_side = 16;

/// Whether the shorter side of the matrices `a` is expected to be above that.
inline bool has_large_matrices(Expr a) {
  return std::min(nominal(a.extent(-2)), nominal(a.extent(-1))) > largest_small_side;
}

/// One of the solves, det, slogdet, cholesky, lu or qr as primitives. The operands are no halves. A
/// determinant comes in double precision.
Exprs expand_factorisation(const Operation& operation, const Exprs& operands);

/// Adds an lu or a solve_triangular, in whatever form, and returns its results.
using Factoriser = std::function<Exprs(const Operation&, const Exprs&)>;

/// A solve by way of those two. That of a transposed matrix factorises the matrix itself, so that a gradient
/// can share its factors.
Expr solve_by_factors(Expr a, Expr b, const Factoriser& add);
/// Likewise Op::det or Op::slogdet.
Expr determinant_by_factors(Op op, Expr a, const Factoriser& add);

}  // namespace weft::ir::formula

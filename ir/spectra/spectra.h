#pragma once

#include "ir/expr.h"

// The spectral composites as formulas, on operands of f32 or wider. No graph grows with the side of a matrix,
// and no result depends on the other matrices of its batch.
namespace weft::ir::formula::spectra {

/// Whether `op` is one of them.
constexpr bool covers(Op op) { return op >= Op::eigh && op <= Op::expm_frechet; }
/// The results of any of them.
Exprs expand(const Operation& operation, const Exprs& operands);

/// Those of Op::eigh. What only the vectors need is dead code without them, here and below.
Exprs hermitian_eigenpairs(Expr a);
/// Those of Op::eig.
Exprs general_eigenpairs(Expr a);
/// Those of Op::svd.
Exprs singular_triplets(Expr a, bool complete);
/// Op::expm or, with a `direction`, Op::expm_frechet.
Expr exponential(Expr a, Expr direction);

}  // namespace weft::ir::formula::spectra

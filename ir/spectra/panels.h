#pragma once

#include "ir/spectra/reflections.h"

// Householder's reductions for large matrices. A step reads the matrix, but does not write it: the changes of
// a panel of steps are made together, by a matmul. Each reduction gives the reduced matrices, and then the
// vectors and the weights of each sequence of reflections.
namespace weft::ir::formula::spectra {

/// Whether both sides of `a` are long enough, or expected to be, that panels repay their greater code.
bool is_large(Expr a);

/// h' a h is real and tridiagonal, for a Hermitian `a`.
Exprs tridiagonal_in_panels(Expr a);
/// g' a h is real and upper bidiagonal, for an `a` that is no wider than high.
Exprs bidiagonal_in_panels(Expr a);
/// h' a h has only rounding errors below its subdiagonal.
Exprs hessenberg_in_panels(Expr a);

/// reflected(), by two matmuls for each panel.
Expr reflected_in_panels(const Reflection& sequence, Expr x);

}  // namespace weft::ir::formula::spectra

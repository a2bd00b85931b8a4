#pragma once

#include "ir/spectra/band.h"

// Divide and conquer, for large bands. Its bulk is matmul, and all roots of a level are found at once.
namespace weft::ir::formula::spectra {

/// The same as diagonalise_symmetric().
Band divide_symmetric(Expr diagonal, Expr couplings);
/// The same as diagonalise_bidiagonal().
Band divide_bidiagonal(Expr diagonal, Expr couplings);

}  // namespace weft::ir::formula::spectra

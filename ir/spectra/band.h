#pragma once

#include "ir/expr.h"

// The implicit QR algorithm on a real tridiagonal or bidiagonal matrix. A sweep always runs from the first
// row to the last that is coupled in any matrix, and starts afresh wherever the matrix has split. So all
// matrices of a batch take the same steps, and each row is read and written once, in order.
namespace weft::ir::formula::spectra {

/// Such matrices, with the rotations that have been applied to them.
struct Band {
  Expr diagonal;   ///< A column.
  Expr couplings;  ///< A column of what joins each row to the one before. The first is 0.
  Exprs bases{};   ///< The vectors, as rows.

  /// Whether each matrix has a coupling left.
  [[nodiscard]] Expr is_coupled() const;
};

/// Symmetric tridiagonal matrices made diagonal, with one basis.
Band diagonalise_symmetric(Expr diagonal, Expr couplings);
/// Upper bidiagonal matrices made diagonal, with the right basis and then the left. Any sign may remain.
Band diagonalise_bidiagonal(Expr diagonal, Expr couplings);

}  // namespace weft::ir::formula::spectra

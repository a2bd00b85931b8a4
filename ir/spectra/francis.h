#pragma once

#include "ir/expr.h"

namespace weft::ir::formula::spectra {

/// a = z form z', where `form` is upper triangular but for blocks of 2 by 2 on its diagonal.
struct BlockSchur {
  Expr form;
  Expr basis;       ///< The columns of z, as rows.
  Expr has_failed;  ///< For each matrix, whether a larger block is left.
};

/// That of scaled matrices, by Francis's QR steps with two shifts, which keep a real matrix real.
BlockSchur block_schur(Expr a);

}  // namespace weft::ir::formula::spectra

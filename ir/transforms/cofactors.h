#pragma once

#include "ir/transforms/expr.h"

namespace weft::ir::autodiff {

/// The inverses of square matrices.
Expr inverse(Expr a);

/// The derivative of the determinant by each element of square f64 matrices, in O(n^3). Nothing divides by a
/// small pivot, so the formula's own derivatives are right at singular matrices too.
Expr cofactors(Expr a);

}  // namespace weft::ir::autodiff

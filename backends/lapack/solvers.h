#pragma once

#include "jit/target/offer.h"

namespace weft::lapack {

/// The part of claim for solve, solve_triangular, det, slogdet, cholesky, lu and qr.
ir::Values claim_solver(const jit::Offer& offer);

}  // namespace weft::lapack

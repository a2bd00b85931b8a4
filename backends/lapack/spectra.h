#pragma once

#include "jit/target/offer.h"

namespace weft::lapack {

/// Takes an eigenproblem or an SVD, unless generated code can run its batch in lanes.
ir::Values claim_spectrum(const jit::Offer& offer);

}  // namespace weft::lapack

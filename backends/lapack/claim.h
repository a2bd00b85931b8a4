#pragma once

#include "jit/target/offer.h"

namespace weft::lapack {

/// The results of an op on large matrices, by calls of LAPACK; or nothing, if generated code is to run it.
ir::Values claim(const jit::Offer& offer);

}  // namespace weft::lapack

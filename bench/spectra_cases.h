#pragma once

#include "cases.h"

namespace weft::bench {

/// The cases of eigenvalues, singular values and the exponential.
std::vector<Case> spectra_cases();

}  // namespace weft::bench

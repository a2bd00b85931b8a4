#pragma once

#include <vector>

#include "cases.h"

namespace weft::bench {

/// The cases of Fourier transforms.
std::vector<Case> fft_cases();

}  // namespace weft::bench

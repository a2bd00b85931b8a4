#pragma once

#include <weft/elementwise.h>

namespace weft::lazy {

/// Keys' cubic convolution kernel, with PyTorch's slope, at a distance `d` of up to 1, or else of 1 to 2.
inline Tensor cubic_weight(const Tensor& d, bool is_near) {
  constexpr double a = -0.75;
  return is_near ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (d - 1) * square(d - 2);
}

}  // namespace weft::lazy

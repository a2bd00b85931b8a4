#pragma once

#include <span>

namespace weft::ir::special {

/// A polynomial in the distance from `centre`, with enough terms for each type.
struct Fit {
  double centre;
  std::span<const double> narrow;  ///< For f32.
  std::span<const double> wide;    ///< For f64.
};

}  // namespace weft::ir::special

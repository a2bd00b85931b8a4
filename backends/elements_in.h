#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <span>

namespace weft {

/// The product of `extents`, as a library call is given them; 1 for none.
inline std::int64_t elements_in(std::span<const std::int64_t> extents) {
  return std::reduce(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies<>());
}

}  // namespace weft

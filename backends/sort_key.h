#pragma once

#include "ir/literal.h"

namespace weft {

/// What turns the bits of an element into an unsigned key that orders as the element does.
struct SortKey {
  SortKey(DType dtype, bool descending)
      : width(ir::byte_width(dtype)),
        sign(ir::is_float(dtype) || ir::is_signed_integer(dtype) ? std::uint64_t{1} << (8 * width - 1) : 0),
        inversion(descending ? ~std::uint64_t{0} : 0) {
    if (ir::is_float(dtype)) ir::highest(dtype).store(reinterpret_cast<std::byte*>(&infinity));
  }

  /// Both zeros give one key, and NaN gives the greatest.
  [[nodiscard]] std::uint64_t operator()(std::uint64_t bits) const {
    if (infinity == 0) return bits ^ sign ^ inversion;
    const std::uint64_t magnitude = bits & ~sign;
    const std::uint64_t negative = (bits & sign) != 0 ? ~std::uint64_t{0} : 0;
    return (magnitude > infinity ? ~std::uint64_t{0} : sign + ((magnitude ^ negative) - negative)) ^
           inversion;
  }

  std::int64_t width;  ///< In bytes.
  std::uint64_t sign;
  std::uint64_t inversion;
  std::uint64_t infinity = 0;  ///< The bits of one, or 0 for an integer.
};

}  // namespace weft

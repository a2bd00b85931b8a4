#pragma once

#include <string>

#include "ir/type.h"

namespace weft::lazy {

/// The magnitude of a finite float as d.ddd times a power of ten.
struct Decimal {
  std::string digits;  ///< The first is 0 only for zero itself, and the last is not 0 unless it is the first.
  int exponent = 0;    ///< The power of ten of the first digit.

  /// The fewest digits that read back as `value` in the floating type `dtype`.
  static Decimal shortest(double value, DType dtype);
  /// `value` correctly rounded to `count` significant digits.
  static Decimal rounded(double value, int count);

  /// The digits before the point, written without an exponent.
  [[nodiscard]] std::string whole() const;
  /// The digits after the point, written without an exponent; none for an integer.
  [[nodiscard]] std::string fraction() const;
};

}  // namespace weft::lazy

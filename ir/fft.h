#pragma once

#include "ir/expr.h"

namespace weft::ir {

/// The attributes of an Op::fft.
struct FftLayout {
  /// Which side holds real numbers. The other then holds half of a spectrum with conjugate symmetry.
  enum class RealSide : std::uint8_t { neither, operand, result };
  /// What the sums are divided by.
  enum class Scaling : std::uint8_t { none, over_root, over_length };

  int axis = 0;
  Size length{};
  RealSide real_side = RealSide::neither;
  bool backward = false;  ///< The exponent is positive.
  Scaling scaling = Scaling::none;

  /// The elements in half a spectrum.
  [[nodiscard]] Size bins() const { return floor_div(length, 2) + 1; }
  /// The operand's extent along the axis.
  [[nodiscard]] Size operand_extent() const { return real_side == RealSide::result ? bins() : length; }
  /// The result's.
  [[nodiscard]] Size result_extent() const { return real_side == RealSide::operand ? bins() : length; }
  /// The result's element type.
  [[nodiscard]] DType result_type(DType operand) const {
    return real_side == RealSide::result ? real_type(operand) : complex_type(operand);
  }
  /// Whether it expands to straight-line code, which grows with the length.
  [[nodiscard]] bool is_short() const { return length.is_constant() && length.constant() <= 16; }
  /// What the sums of a transform of so many `points` are multiplied by.
  [[nodiscard]] double scale(std::int64_t points) const;

  /// Reads them from an fft.
  static FftLayout of(const Operation& fft);
  /// The fft with this layout.
  [[nodiscard]] Operation operation() const;
};

namespace formula {

/// For each bin along `axis` of half a `spectrum` of `length` points, whether it is its own conjugate. Each
/// of the others also stands for one in the missing half.
Expr is_own_conjugate(Expr spectrum, const Size& length, int axis);

/// The transpose of an Op::fft, applied to `x`.
Expr transposed_fft(const Operation& fft, Expr x);

}  // namespace formula
}  // namespace weft::ir

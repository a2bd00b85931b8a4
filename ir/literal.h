#pragma once

#include <cstddef>
#include <string>

#include "ir/type.h"

namespace weft::ir {

/// One element of any type, on the host.
struct Literal {
  DType dtype = f32;
  /// An integer's or a bool's value, extended to 64 bits by its own signedness; or the bits of a
  /// float's value as an f64.
  std::int64_t bits = 0;
  std::int64_t imaginary_bits = 0;  ///< Likewise, of a complex number whose real part is `bits`.

  /// `value` converted to `dtype`, as cast() does.
  static Literal from_double(double value, DType dtype = f64);
  /// `value` converted to `dtype`, as cast() does.
  static Literal from_int(std::int64_t value, DType dtype = i64);
  /// The complex number with these parts, each rounded to those of `dtype`.
  static Literal from_parts(double real, double imaginary, DType dtype = c128);
  /// Reads an element from memory of any alignment.
  static Literal load(const std::byte* address, DType dtype);

  /// Writes the element to memory of any alignment.
  void store(std::byte* address) const;
  /// The nearest f64 to its real part.
  [[nodiscard]] double to_double() const;
  /// Its imaginary part, which is 0 unless it is complex.
  [[nodiscard]] double imaginary() const;
  /// The meaning of Op::cast. To bool: whether it is non-zero. Integer to integer wraps. Float to
  /// integer truncates and saturates, with NaN as 0. To float rounds once, to the nearest
  /// even. A complex number gives any other type but bool its real part.
  [[nodiscard]] Literal cast(DType to) const;

  friend bool operator==(const Literal&, const Literal&) = default;
};

/// The least value of `dtype`: minus infinity for floats.
Literal lowest(DType dtype);
/// The greatest value of `dtype`: infinity for floats.
Literal highest(DType dtype);
/// The shortest text that reads back as the same value, in any locale.
std::string to_string(Literal literal);

}  // namespace weft::ir

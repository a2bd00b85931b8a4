#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <vector>

// Questions about element types, for code that serves several.
namespace weft {

/// The limits of a floating type.
struct FloatInfo {
  DType dtype;             ///< The type itself, or that of a complex type's parts.
  int bits;                ///< Of that type.
  double eps;              ///< The distance from 1 to the next number.
  double max;              ///< The greatest finite number. The least is its negation.
  double smallest_normal;  ///< The least positive number that has all its digits.
};
/// The limits of a floating or complex type. Any other is a TypeError.
FloatInfo finfo(DType dtype, SourceLine line = SourceLine::current());

/// The limits of an integer type.
struct IntegerInfo {
  int bits;           ///< Its width.
  std::int64_t min;   ///< The least number.
  std::uint64_t max;  ///< The greatest.
};
/// The limits of an integer type. Any other is a TypeError.
IntegerInfo iinfo(DType dtype, SourceLine line = SourceLine::current());

/// The kinds of element type.
enum class TypeKind : std::uint8_t {
  boolean,           ///< bool.
  signed_integer,    ///< i8 to i64.
  unsigned_integer,  ///< u8 to u64.
  integral,          ///< Either kind of integer.
  real_floating,     ///< f16, bf16, f32 and f64.
  complex_floating,  ///< c64 and c128.
  numeric            ///< All but bool.
};
/// Whether `dtype` is of that kind.
bool isdtype(DType dtype, TypeKind kind);

/// The type that tensors of all these types promote to. None is a ValueError, and u64 with a signed integer
/// is a TypeError.
DType result_type(const std::vector<DType>& dtypes, SourceLine line = SourceLine::current());
/// Whether `to` holds every value of `from` exactly.
bool can_cast(DType from, DType to);

}  // namespace weft

#pragma once

#include <cstdint>
#include <iosfwd>

namespace weft {

/// The type of a tensor's elements. f16 and bf16 are stored in 16 bits and computed in f32. c64 and c128 are
/// complex: two f32 or two f64, which lie in memory as a std::complex does.
enum class DType : std::uint8_t {
  bool_,
  u8,
  i8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f16,
  bf16,
  f32,
  f64,
  c64,
  c128
};
using enum DType;

/// Prints the name that dumps use: "bool", "u8", "f32" and so on.
std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace weft

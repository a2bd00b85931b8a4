#pragma once

#include <weft/dtype.h>

#include <string_view>
#include <vector>

#include "ir/size/size.h"

namespace weft::ir {

/// The bytes that one element takes. A bool takes one, which holds 0 or 1.
constexpr std::int64_t byte_width(DType dtype) {
  switch (dtype) {
    case bool_:
    case u8:
    case i8:
      return 1;
    case i16:
    case f16:
    case bf16:
      return 2;
    case i32:
    case u32:
    case f32:
      return 4;
    default:
      return 8;
  }
}
/// f16 or bf16.
constexpr bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }
/// Any of the four floating types.
constexpr bool is_float(DType dtype) { return is_half(dtype) || dtype == f32 || dtype == f64; }
/// Signed or unsigned, but not bool.
constexpr bool is_integer(DType dtype) { return dtype != bool_ && !is_float(dtype); }
/// i8, i16, i32 or i64.
constexpr bool is_signed_integer(DType dtype) {
  return dtype == i8 || dtype == i16 || dtype == i32 || dtype == i64;
}
/// "bool", "u8", "f32" and so on.
std::string_view name(DType dtype);

/// The extents of a tensor, outermost first.
using Shape = std::vector<Size>;

/// The type of a tensor. In memory, a tensor is dense and row-major.
struct Type {
  DType dtype = f32;
  Shape shape{};

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }    ///< The number of axes.
  [[nodiscard]] Size elements() const { return product(shape); }               ///< The number of elements.
  [[nodiscard]] Size bytes() const { return elements() * byte_width(dtype); }  ///< The size in memory.
  friend bool operator==(const Type&, const Type&) = default;
};

/// "f32[batch,128]".
std::string to_string(const Type& type, const SymbolNamer& namer = {});
/// For errors, with the actual sizes: "f32[3,128]", followed by " (f32[batch,128])" if any is symbolic.
std::string describe(const Type& type);

}  // namespace weft::ir

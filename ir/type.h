#pragma once

#include <weft/dtype.h>

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/size/size.h"

namespace weft::ir {

/// What the bits of an element mean. Code that treats all kinds switches on this with no default, so that the
/// compiler lists what a new kind needs.
enum class DTypeKind : std::uint8_t { boolean, unsigned_integer, signed_integer, floating, complex };

/// One row of dtypes.def.
struct DTypeInfo {
  DType dtype;
  DTypeKind kind;
  int bits;
  int digits;
  std::string_view c;
  std::string_view npy;
  std::string_view safetensors;
  int safetensors_turn;
  int dlpack;
  int onnx;
};

/// The table of types, in the order of DType.
inline constexpr std::array dtype_table{
#define WEFT_DTYPE(name, text, kind, bits, digits, native, ...) \
  DTypeInfo{name, DTypeKind::kind, bits, digits, __VA_ARGS__},
#include "ir/dtypes.def"
#undef WEFT_DTYPE
};

/// The row of `dtype`.
constexpr const DTypeInfo& info(DType dtype) { return dtype_table[static_cast<std::size_t>(dtype)]; }
/// The type that a file format calls `code`, by that format's column.
template <class Code>
std::optional<DType> dtype_called(const auto& code, Code DTypeInfo::* format) {
  for (const DTypeInfo& row : dtype_table) {
    if (row.*format == code && code != Code()) return row.dtype;
  }
  return std::nullopt;
}

/// The bytes that one element takes. A bool takes one, which holds 0 or 1.
constexpr std::int64_t byte_width(DType dtype) { return info(dtype).bits / 8; }
/// A real floating type.
constexpr bool is_float(DType dtype) { return info(dtype).kind == DTypeKind::floating; }
/// c64 or c128.
constexpr bool is_complex(DType dtype) { return info(dtype).kind == DTypeKind::complex; }
/// A float or a complex type: one that has derivatives.
constexpr bool is_inexact(DType dtype) { return is_float(dtype) || is_complex(dtype); }
/// The type of each part of a complex type. Any other stays as it is.
constexpr DType real_type(DType dtype) { return dtype == c64 ? f32 : dtype == c128 ? f64 : dtype; }
/// c128 for f64 and for itself, and c64 for any other type.
constexpr DType complex_type(DType dtype) { return real_type(dtype) == f64 ? c128 : c64; }
/// c128 for a complex type, and f64 for any other.
constexpr DType double_type(DType dtype) { return is_complex(dtype) ? c128 : f64; }
/// f16 or bf16.
constexpr bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }
/// i8, i16, i32 or i64.
constexpr bool is_signed_integer(DType dtype) { return info(dtype).kind == DTypeKind::signed_integer; }
/// Signed or unsigned, but not bool.
constexpr bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || info(dtype).kind == DTypeKind::unsigned_integer;
}
/// An integer or bool.
constexpr bool is_integral(DType dtype) { return is_integer(dtype) || dtype == bool_; }
/// "bool", "u8", "f32" and so on.
std::string_view name(DType dtype);
double least_normal(DType floating);     ///< The least positive number that has all its digits.
double greatest_finite(DType floating);  ///< The greatest number below infinity.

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

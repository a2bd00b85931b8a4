#include "lazy/convert.h"

#include <algorithm>
#include <concepts>
#include <cstring>

#include "ir/float_mode.h"
#include "ir/literal.h"

namespace weft::lazy {
namespace {

// Calls `visit` with a zero of the C++ type that is `dtype`. There is none for f16 and bf16.
template <class Visit>
bool with_native_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case bool_:
      return visit(bool{});
    case u8:
      return visit(std::uint8_t{});
    case i8:
      return visit(std::int8_t{});
    case i16:
      return visit(std::int16_t{});
    case i32:
      return visit(std::int32_t{});
    case u32:
      return visit(std::uint32_t{});
    case i64:
      return visit(std::int64_t{});
    case u64:
      return visit(std::uint64_t{});
    case f32:
      return visit(float{});
    case f64:
      return visit(double{});
    default:
      return false;
  }
}

// C++'s own conversions are the right ones, except that from a float to an integer does not saturate.
// Memory goes through memcpy, since the caller's type may be another name for the element's.
template <class From, class To>
bool convert_natively(const std::byte* source, std::byte* target, std::size_t count) {
  if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    return false;
  } else {
    for (std::size_t i = 0; i < count; ++i) {
      From element{};
      std::memcpy(&element, source + i * sizeof(From), sizeof(From));
      const auto converted = static_cast<To>(+element);
      std::memcpy(target + i * sizeof(To), &converted, sizeof(To));
    }
    return true;
  }
}

}  // namespace

void convert(const void* source, DType from, void* target, DType to, std::size_t count) {
  const auto* input = static_cast<const std::byte*>(source);
  auto* output = static_cast<std::byte*>(target);
  if (from == to) {
    std::copy_n(input, count * ir::byte_width(from), output);
    return;
  }
  const ir::DefaultFloatMode ieee;
  const bool done = with_native_type(from, [&]<class From>(From) {
    return with_native_type(to,
                            [&]<class To>(To) { return convert_natively<From, To>(input, output, count); });
  });
  if (done) return;
  for (std::size_t i = 0; i < count; ++i) {
    ir::Literal::load(input + i * ir::byte_width(from), from).cast(to).store(output + i * ir::byte_width(to));
  }
}

}  // namespace weft::lazy

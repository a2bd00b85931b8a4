#include "lazy/convert.h"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "ir/diagnostics.h"
#include "ir/float_mode.h"
#include "ir/literal.h"

namespace weft::lazy {
namespace {

template <class Native, class Visit>
bool visit_native(const Visit& visit) {
  if constexpr (std::is_void_v<Native>) {
    return false;
  } else {
    return visit(Native{});
  }
}

// Calls `visit` with a zero of the C++ type that is `dtype`. There is none for halves and complex types.
template <class Visit>
bool with_native_type(DType dtype, const Visit& visit) {
#define WEFT_DTYPE(name, text, kind, bits, digits, native, ...) \
  if (dtype == (name)) return visit_native<native>(visit);
#include "ir/dtypes.def"
#undef WEFT_DTYPE
  return false;
}

template <class To, class From>
bool fits(From value) {
  if constexpr (std::floating_point<To> || std::same_as<To, bool>) {
    return true;
  } else if constexpr (std::integral<From>) {
    return std::in_range<To>(+value);
  } else {
    // Both bounds are 0 or a power of two, and so exact. A NaN fails either test.
    constexpr auto least = static_cast<From>(std::numeric_limits<To>::min());
    constexpr From beyond = 2 * static_cast<From>((std::numeric_limits<To>::max() >> 1) + 1);
    return value - least > -1 && value < beyond;
  }
}

// Memory goes through memcpy, since the caller's type may be another name for the element's.
template <class From, class To>
void convert_natively(const std::byte* source, DType from, std::byte* target, DType to, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    From element{};
    std::memcpy(&element, source + i * sizeof(From), sizeof(From));
    if (!fits<To>(element)) {
      ir::fail<ValueError>("{} does not fit {}; `to` wraps an integer and saturates a float",
                           ir::to_string(ir::Literal::load(source + i * sizeof(From), from)), ir::name(to));
    }
    const auto converted = static_cast<To>(+element);
    std::memcpy(target + i * sizeof(To), &converted, sizeof(To));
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
  if (ir::is_complex(from) && ir::is_complex(to))
    return convert(source, ir::real_type(from), target, ir::real_type(to), 2 * count);
  if (ir::is_complex(from) && to != bool_)
    ir::fail<TypeError>("{} cannot hold the imaginary part of {}", ir::name(to), ir::name(from));
  const ir::DefaultFloatMode ieee;
  const bool done = with_native_type(from, [&]<class From>(From) {
    return with_native_type(to, [&]<class To>(To) {
      convert_natively<From, To>(input, from, output, to, count);
      return true;
    });
  });
  if (done) return;
  for (std::size_t i = 0; i < count; ++i) {
    const ir::Literal element = ir::Literal::load(input + i * ir::byte_width(from), from);
    if (ir::is_integer(to)) {
      const double exact = element.to_double();
      convert(&exact, f64, output + i * ir::byte_width(to), to, 1);
    } else {
      element.cast(to).store(output + i * ir::byte_width(to));
    }
  }
}

}  // namespace weft::lazy

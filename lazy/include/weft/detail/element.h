#pragma once

#include <weft/dtype.h>

#include <concepts>
#include <cstdint>
#include <type_traits>

// How C++ types map to dtypes. Not part of the API.
namespace weft::detail {

/// A C++ number.
template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

/// The narrowest dtype that holds every `T`; for long double, f64.
template <Arithmetic T>
constexpr DType dtype_of() {
  if constexpr (std::same_as<std::remove_cv_t<T>, bool>) {
    return bool_;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? f32 : f64;
  } else if constexpr (std::signed_integral<T>) {
    return sizeof(T) == 1 ? i8 : sizeof(T) == 2 ? i16 : sizeof(T) == 4 ? i32 : i64;
  } else {
    return sizeof(T) == 1 ? u8 : sizeof(T) == 2 ? i32 : sizeof(T) == 4 ? u32 : u64;
  }
}

/// A C++ number that lies in memory as its dtype does: all but 16-bit unsigned ones and long double.
template <class T>
concept Element = Arithmetic<T> && sizeof(T) <= 8 && !(std::unsigned_integral<T> && sizeof(T) == 2);

/// The Element that has T's dtype.
template <Arithmetic T>
using ElementFor =
    std::conditional_t<Element<T>, T, std::conditional_t<std::floating_point<T>, double, std::int32_t>>;

}  // namespace weft::detail

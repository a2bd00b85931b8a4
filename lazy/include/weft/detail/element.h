#pragma once

#include <weft/dtype.h>

#include <concepts>
#include <cstdint>
#include <type_traits>

// How C++ types map to dtypes. Not part of the API.
namespace weft::detail {

/// A real C++ number.
template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

/// A std::complex of float or double. It is known by its form, since <complex> is slow to compile.
template <class T>
concept Complex =
    (std::same_as<typename T::value_type, float> || std::same_as<typename T::value_type, double>) &&
    sizeof(T) == 2 * sizeof(typename T::value_type) && requires(const T& number) {
      number.real();
      number.imag();
    };

/// Either of those.
template <class T>
concept Number = Arithmetic<T> || Complex<T>;

/// The narrowest dtype that holds every `T`; for long double, f64.
template <Number T>
constexpr DType dtype_of() {
  if constexpr (std::same_as<std::remove_cv_t<T>, bool>) {
    return bool_;
  } else if constexpr (Complex<T>) {
    return sizeof(T) == 8 ? c64 : c128;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? f32 : f64;
  } else if constexpr (std::signed_integral<T>) {
    return sizeof(T) == 1 ? i8 : sizeof(T) == 2 ? i16 : sizeof(T) == 4 ? i32 : i64;
  } else {
    return sizeof(T) == 1 ? u8 : sizeof(T) == 2 ? u16 : sizeof(T) == 4 ? u32 : u64;
  }
}

/// A C++ number that lies in memory as its dtype does: all but long double.
template <class T>
concept Element = Complex<T> || (Arithmetic<T> && sizeof(T) <= 8);

/// The Element that has T's dtype.
template <Number T>
using ElementFor = std::conditional_t<Element<T>, T, double>;

}  // namespace weft::detail

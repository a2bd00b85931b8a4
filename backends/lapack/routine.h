#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <concepts>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>

#include "backends/lapack/library.h"
#include "ir/diagnostics.h"
#include "ir/type.h"
#include "jit/runtime/buffer.h"

namespace weft::lapack {

/// Fortran's INTEGER.
using Int = std::int32_t;

/// The type of the parts of T, which is float, double or a std::complex of those.
template <class T>
using RealOf = decltype(std::real(T()));
/// Whether T is one of the latter.
template <class T>
inline constexpr bool is_complex_scalar = !std::same_as<T, RealOf<T>>;

/// Calls `visit`, a lambda with one template parameter, for the elements of f32, f64, c64 or c128.
auto with_scalar(DType dtype, const auto& visit) {
  if (dtype == f32) return visit.template operator()<float>();
  if (dtype == f64) return visit.template operator()<double>();
  if (dtype == c64) return visit.template operator()<std::complex<float>>();
  return visit.template operator()<std::complex<double>>();
}

/// A routine of LAPACK or the BLAS for elements of T.
template <class T>
class Routine {
 public:
  /// The names lack the letter of the type. Some routines have another for complex types.
  explicit Routine(const char* name, const char* complex_name = nullptr)
      : address_(find_routine(letter() +
                              std::string(is_complex_scalar<T> && complex_name ? complex_name : name))) {}

  /// Calls one that has no INFO. Arrays go by pointer and all else by value. An integer that does not fit
  /// an Int is a LimitError.
  template <class... Arguments>
  void blas(Arguments... arguments) const {
    std::tuple held{narrowed(arguments)...};
    const auto call = [&](auto... all) { reinterpret_cast<void (*)(decltype(all)...)>(address_)(all...); };
    const auto pass = [&](auto&... each) {
      std::apply(call, std::tuple_cat(std::tuple(reference(each)...), hidden_length(each)...));
    };
    std::apply(pass, held);
  }

  /// Calls one whose last argument is INFO, and returns that. It is 0 unless the routine failed.
  template <class... Arguments>
  Int operator()(Arguments... arguments) const {
    Int info = 0;
    blas(arguments..., &info);
    return info;
  }

 private:
  static char letter() {
    return std::same_as<RealOf<T>, float> ? (is_complex_scalar<T> ? 'c' : 's')
                                          : (is_complex_scalar<T> ? 'z' : 'd');
  }

  template <class Argument>
  static auto narrowed(Argument argument) {
    if constexpr (std::integral<Argument> && !std::same_as<Argument, char>) {
      if (!std::in_range<Int>(argument))
        ir::fail<LimitError>("a size of {} is beyond the 32 bits that LAPACK takes", argument);
      return static_cast<Int>(argument);
    } else {
      return argument;
    }
  }

  template <class Argument>
  static auto reference(Argument& argument) {
    if constexpr (std::is_pointer_v<Argument>) {
      return argument;
    } else {
      return &argument;
    }
  }

  // Fortran passes the length of each string after all other arguments.
  static std::tuple<std::size_t> hidden_length(char /*flag*/) { return {1}; }
  static std::tuple<> hidden_length(const auto& /*other*/) { return {}; }

  void* address_;
};

/// Uninitialised elements from the pool. Throws LimitError.
template <class T>
class Workspace {
 public:
  /// Room for `count`.
  explicit Workspace(std::int64_t count) : buffer_(jit::allocate_host(count * std::int64_t{sizeof(T)})) {}
  /// The first.
  [[nodiscard]] T* get() const { return reinterpret_cast<T*>(buffer_.memory.get()); }

 private:
  jit::Buffer buffer_;
};

/// Writes the transpose of a row-major matrix of `rows` and `columns`, whose rows are `stride` apart. It goes
/// by strips, so that it uses whole lines of the cache on both sides.
template <class T>
void copy_transposed(const T* from, std::int64_t rows, std::int64_t columns, T* to, std::int64_t stride = 0) {
  constexpr std::int64_t strip = 8;
  if (stride == 0) stride = columns;
  const std::int64_t in_strips = rows - rows % strip;
  for (std::int64_t first = 0; first < in_strips; first += strip) {
    for (std::int64_t j = 0; j < columns; ++j) {
      std::array<T, strip> column;  // Of a fixed length, so that it is stored as vectors.
      for (std::int64_t i = 0; i < strip; ++i) column[i] = from[(first + i) * stride + j];
      std::ranges::copy(column, to + j * rows + first);
    }
  }
  for (std::int64_t j = 0; j < columns; ++j) {
    for (std::int64_t i = in_strips; i < rows; ++i) to[j * rows + i] = from[i * stride + j];
  }
}

}  // namespace weft::lapack

#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <type_traits>
#include <vector>

#include "jit/runtime/buffer.h"

namespace weft::cpu::fft {

/// The powers of exp(-2 pi i / order), each within about half a unit in the last place of T. A power costs a
/// product of two entries of short tables, in a wider type.
template <class T>
class Roots {
 public:
  /// `order` is at least 1.
  explicit Roots(std::int64_t order) : order_(order) {
    while (order >> (2 * shift_) > 1) ++shift_;
    const auto at = [&](std::int64_t steps) {
      return std::polar<Wide>(
          1, std::numbers::pi_v<Wide> / 2 * static_cast<Wide>(steps) / static_cast<Wide>(order));
    };
    for (std::int64_t i = 0; i < std::int64_t{1} << shift_; ++i) fine_.push_back(at(i));
    for (std::int64_t i = 0; i <= order / 2 >> shift_; ++i) coarse_.push_back(at(i << shift_));
  }

  /// For a `power` in [0, order). Whole quarter turns are taken out exactly.
  std::complex<T> operator()(std::int64_t power) const {
    int quarters = 0;
    std::int64_t rest = 4 * power;
    for (; 2 * rest > order_; rest -= order_) ++quarters;
    const std::complex<Wide>& a = coarse_[std::abs(rest) >> shift_];
    const std::complex<Wide>& b = fine_[std::abs(rest) & (std::ssize(fine_) - 1)];
    const auto cosine = static_cast<T>(a.real() * b.real() - a.imag() * b.imag());
    const T sine = static_cast<T>(a.real() * b.imag() + a.imag() * b.real()) * (rest < 0 ? T{-1} : T{1});
    const std::complex<T> root =
        quarters % 2 == 0 ? std::complex(cosine, -sine) : std::complex(-sine, -cosine);
    return quarters % 4 < 2 ? root : -root;
  }

 private:
  using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;

  std::int64_t order_;
  int shift_ = 0;
  std::vector<std::complex<Wide>> coarse_;
  std::vector<std::complex<Wide>> fine_;
};

/// Complex numbers, as the kernels read them.
template <class T>
class Table {
 public:
  /// Empty.
  Table() = default;
  /// Uninitialised. Throws LimitError.
  explicit Table(std::int64_t length)
      : buffer_(jit::allocate_host(length * std::int64_t{sizeof(std::complex<T>)})) {}
  /// With `entry(i)` at each position.
  template <class F>
  Table(std::int64_t length, const F& entry) : Table(length) {
    for (std::int64_t i = 0; i < length; ++i) set(i, entry(i));
  }

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(buffer_.memory.get()); }  ///< The first number.
  /// An entry.
  std::complex<T> operator[](std::int64_t i) const { return {data()[2 * i], data()[2 * i + 1]}; }
  /// Changes one.
  void set(std::int64_t i, std::complex<T> value) const {
    data()[2 * i] = value.real();
    data()[2 * i + 1] = value.imag();
  }

 private:
  jit::Buffer buffer_;
};

/// exp(-pi i k^2 / length) for each k below `length`. Since 2 j k = j^2 + k^2 - (k - j)^2, a transform is a
/// product with it, a convolution with its conjugate, and another product: Bluestein's algorithm.
template <class T>
Table<T> chirp_table(std::int64_t length) {
  const Roots<T> roots(2 * length);
  Table<T> chirp(length);
  for (std::int64_t k = 0, square = 0; k < length; ++k) {
    chirp.set(k, roots(square));
    square += 2 * k + 1;
    if (square >= 2 * length) square -= 2 * length;
  }
  return chirp;
}

/// The filter of that convolution, laid round a circle of `padded` points.
template <class T>
Table<T> chirp_filter(const Table<T>& chirp, std::int64_t length, std::int64_t padded) {
  return {padded, [&](std::int64_t k) {
            const std::int64_t distance = std::min(k, padded - k);
            return distance < length ? std::conj(chirp[distance]) : std::complex<T>();
          }};
}

/// What Kernels::untangle takes for a real signal of `2 * half` elements.
template <class T>
Table<T> untangling_table(std::int64_t half) {
  const Roots<T> roots(2 * half);
  return {half / 2 + 1, [&](std::int64_t k) {
            const std::complex<T> root = roots(k);
            return std::complex(root.imag(), -root.real());
          }};
}

}  // namespace weft::cpu::fft

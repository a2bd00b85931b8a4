#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "backends/cpu/fft/kernels.h"

// Complex arithmetic on vectors. All of it is inlined, and so takes the instructions of its caller.
#define WEFT_INLINED __attribute__((always_inline))

// It warns of vectors that are passed without AVX, but all such calls are inlined.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace weft::cpu::fft {

/// A complex number, or one in each lane.
template <class V>
struct Point {
  V re, im;

  WEFT_INLINED Point operator+(const Point& b) const { return {re + b.re, im + b.im}; }
  WEFT_INLINED Point operator-(const Point& b) const { return {re - b.re, im - b.im}; }
  template <class U>
  WEFT_INLINED Point operator*(const Point<U>& b) const {
    return {re * b.re - im * b.im, re * b.im + im * b.re};
  }
  template <class T>
  WEFT_INLINED Point operator*(const Factors<T>& factors) const {
    return {re * factors.real, im * factors.imag};
  }
  /// Plus and minus `b` times -i.
  [[nodiscard]] WEFT_INLINED Point plus_turned(const Point& b) const { return {re + b.im, im - b.re}; }
  [[nodiscard]] WEFT_INLINED Point minus_turned(const Point& b) const { return {re - b.im, im + b.re}; }
};

/// Element `i` of a run or a table.
template <class T>
WEFT_INLINED inline Point<T> element(const T* run, std::int64_t i) {
  return {run[2 * i], run[2 * i + 1]};
}

/// The compiler's vector of so many `Bytes`.
template <class T, int Bytes>
struct VectorOf {
  // NOLINTBEGIN(modernize-use-using): GCC drops these attributes from an alias in a template.
  typedef T Type __attribute__((vector_size(Bytes)));
  typedef T Loose __attribute__((vector_size(Bytes), aligned(sizeof(T)), may_alias));
  // NOLINTEND(modernize-use-using)

  /// From any address of a T.
  WEFT_INLINED static Type read(const T* from) { return *reinterpret_cast<const Loose*>(from); }
  WEFT_INLINED static void write(T* to, Type x) { *reinterpret_cast<Loose*>(to) = x; }
};

/// Vectors of so many `Bytes`, which are one or two *quads* of 16. Shuffles within quads are the cheap ones.
template <class T, int Bytes>
struct Vectors {
  static constexpr int lanes = Bytes / sizeof(T);
  static constexpr int in_quad = 16 / sizeof(T);
  using Vector = VectorOf<T, Bytes>::Type;
  using Points = Point<Vector>;

  WEFT_INLINED static Vector read(const T* from) { return VectorOf<T, Bytes>::read(from); }
  WEFT_INLINED static void write(T* to, Vector x) { VectorOf<T, Bytes>::write(to, x); }

  WEFT_INLINED static Points zero() { return {Vector{}, Vector{}}; }
  /// Point `i` of a work array.
  WEFT_INLINED static Points get(const T* work, std::int64_t i) {
    return {read(work + i * 2 * lanes), read(work + i * 2 * lanes + lanes)};
  }
  WEFT_INLINED static void put(T* work, std::int64_t i, const Points& x) {
    write(work + i * 2 * lanes, x.re);
    write(work + i * 2 * lanes + lanes, x.im);
  }

  /// A quad from `low` and, if there is room, one from `high`.
  WEFT_INLINED static Vector read_quads(const T* low, const T* high) {
    if constexpr (lanes == in_quad) {
      return read(low);
    } else {
      return pick<same, lanes>(VectorOf<T, 16>::read(low), VectorOf<T, 16>::read(high));
    }
  }
  WEFT_INLINED static void write_quad(T* to, Vector x, bool is_high) {
    VectorOf<T, 16>::write(to, is_high ? pick<last_quad, in_quad>(x, x) : pick<same, in_quad>(x, x));
  }

  /// Consecutive elements of a run, one in each lane.
  WEFT_INLINED static Points read_run(const T* from) {
    const Vector a = read_quads(from, from + 2 * in_quad);
    const Vector b = read_quads(from + in_quad, from + lanes + in_quad);
    return {pick<alternate<0>>(a, b), pick<alternate<1>>(a, b)};
  }
  WEFT_INLINED static void write_run(T* to, const Points& x) {
    const Vector a = pick<zip<0>>(x.re, x.im);
    const Vector b = pick<zip<1>>(x.re, x.im);
    write(to, lanes == in_quad ? a : pick<quads<0>>(a, b));
    write(to + lanes, lanes == in_quad ? b : pick<quads<lanes - in_quad>>(a, b));
  }

  WEFT_INLINED static Points reversed(const Points& x) {
    return {pick<mirror>(x.re, x.re), pick<mirror>(x.im, x.im)};
  }

  /// Transposes the square that each quad of `in_quad` vectors forms.
  WEFT_INLINED static void transpose(Vector* x) {
    const Vector even = pick<alternate<0>>(x[0], x[1]);
    const Vector odd = pick<alternate<1>>(x[0], x[1]);
    if constexpr (in_quad == 2) {
      x[0] = even;
      x[1] = odd;
    } else {
      const Vector next_even = pick<alternate<0>>(x[2], x[3]);
      const Vector next_odd = pick<alternate<1>>(x[2], x[3]);
      x[0] = pick<alternate<0>>(even, next_even);
      x[1] = pick<alternate<0>>(odd, next_odd);
      x[2] = pick<alternate<1>>(even, next_even);
      x[3] = pick<alternate<1>>(odd, next_odd);
    }
  }

 private:
  // For each lane of a shuffle's result, a position in its two operands end to end.
  static constexpr int same(int lane) { return lane; }
  static constexpr int last_quad(int lane) { return lanes - in_quad + lane; }
  static constexpr int mirror(int lane) { return lanes - 1 - lane; }
  template <int First>
  static constexpr int quads(int lane) {
    return lane / in_quad * lanes + First + lane % in_quad;
  }
  template <int Parity>
  static constexpr int alternate(int lane) {
    const int position = 2 * (lane % in_quad) + Parity;
    return lane / in_quad * in_quad + position % in_quad + position / in_quad * lanes;
  }
  template <int Half>
  static constexpr int zip(int lane) {
    return lane / in_quad * in_quad + (Half * in_quad + lane % in_quad) / 2 + lane % 2 * lanes;
  }

  template <int (*Position)(int), class V, int... Lane>
  WEFT_INLINED static auto pick_each(V a, V b, std::integer_sequence<int, Lane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, Position(Lane)...);
  }
  template <int (*Position)(int), int Count = lanes, class V>
  WEFT_INLINED static auto pick(V a, V b) {
    return pick_each<Position>(a, b, std::make_integer_sequence<int, Count>());
  }
};

}  // namespace weft::cpu::fft

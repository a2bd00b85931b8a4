#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <type_traits>

namespace weft::bench::by_hand {

/// The number of floats in a vector register.
inline constexpr std::int64_t lanes = EIGEN_MAX_STATIC_ALIGN_BYTES / sizeof(float);
/// A register of floats.
using Floats [[gnu::vector_size(lanes * sizeof(float))]] = float;
/// The same register, as bit patterns.
using Bits [[gnu::vector_size(sizeof(Floats))]] = std::uint32_t;
/// The same register, for Eigen's functions.
using Array = Eigen::Array<float, lanes, 1>;

/// The number of blocks of `block` that cover `count`.
constexpr std::int64_t blocks_for(std::int64_t count, std::int64_t block = lanes) {
  return (count + block - 1) / block;
}

/// Calls `work` with `count`, which is from 1 to `Most`, as a constant.
template <int Most>
void with_constant(std::int64_t count, const auto& work) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, work);
  }
  work(std::integral_constant<int, Most>{});
}

/// `x` in every lane.
inline Floats splat(float x) { return x - Floats{}; }

/// Reads up to a register's worth of the `count` floats at `from`. Other lanes hold `fill`.
inline Floats load(const float* from, std::int64_t count = lanes, float fill = 0) {
  if (count >= lanes) [[likely]] {
    Floats x;
    std::memcpy(&x, from, sizeof x);
    return x;
  }
  Floats x = splat(fill);
  for (int i = 0; i < count; ++i) x[i] = from[i];
  return x;
}

/// Writes the first `count` lanes, or all if there are fewer.
inline void store(float* to, Floats x, std::int64_t count = lanes) {
  if (count >= lanes) [[likely]] {
    std::memcpy(to, &x, sizeof x);
    return;
  }
  for (int i = 0; i < count; ++i) to[i] = x[i];
}

/// The larger of each pair of lanes. For `a > b ? a : b`, GCC may compare and blend.
inline Floats larger(Floats a, Floats b) {
  return Eigen::internal::pmax<Eigen::internal::packet_traits<float>::type>(a, b);
}

/// Converts for Eigen, at no cost.
inline Array to_array(Floats x) {
  Array array;
  store(array.data(), x);
  return array;
}

/// Converts back.
inline Floats from_array(const Array& array) { return load(array.data()); }

/// Registers that go through a function together, each instruction on all of them in turn. One alone
/// would leave the processor waiting on its own chain.
template <std::size_t Count>
using Several = std::array<Floats, Count>;

/// Horner's rule, with the highest power first.
template <std::size_t Count, std::size_t Terms>
[[gnu::always_inline]] inline Several<Count> polynomial(const Several<Count>& x,
                                                        const float (&coefficients)[Terms]) {
  Several<Count> p;
  p.fill(splat(coefficients[0]));
  for (std::size_t term = 1; term < Terms; ++term) {
    for (std::size_t i = 0; i < Count; ++i) p[i] = p[i] * x[i] + coefficients[term];
  }
  return p;
}

/// Adding this rounds a float below 2^22 to an integer, which then lies in the low bits.
inline constexpr float rounder = 0x1.8p23f;

/// 2^x to 2 ULP, and at least 2^-126, for x below 127. Eigen's exp pays for the range beyond. The
/// coefficients are those of Cephes.
template <std::size_t Count>
[[gnu::always_inline]] inline Several<Count> exp2(Several<Count> x) {
  Several<Count> rounded;
  for (Floats& each : x) each = larger(each, splat(-126));
  for (std::size_t i = 0; i < Count; ++i) rounded[i] = x[i] + rounder;
  for (std::size_t i = 0; i < Count; ++i) x[i] -= rounded[i] - rounder;
  x = polynomial(x, {1.535336188319500e-4f, 1.339887440266574e-3f, 9.618437357674640e-3f,
                     5.550332471162809e-2f, 2.402264791363012e-1f, 6.931472028550421e-1f, 1.f});
  for (std::size_t i = 0; i < Count; ++i) {
    x[i] = std::bit_cast<Floats>(std::bit_cast<Bits>(x[i]) + (std::bit_cast<Bits>(rounded[i]) << 23));
  }
  return x;
}

/// The sine to 3.5 ULP, for |x| up to 125. Eigen's evaluates two polynomials and checks for huge
/// arguments. The coefficients are those of SLEEF.
template <std::size_t Count>
[[gnu::always_inline]] inline Several<Count> sin(Several<Count> x) {
  Several<Count> half_turns, square;
  for (std::size_t i = 0; i < Count; ++i) half_turns[i] = x[i] * std::numbers::inv_pi_v<float> + rounder;
  for (std::size_t i = 0; i < Count; ++i) {
    const Bits sign = std::bit_cast<Bits>(half_turns[i]) << 31;
    const auto flip = [&](Floats y) { return std::bit_cast<Floats>(std::bit_cast<Bits>(y) ^ sign); };
    x[i] = flip(x[i]);
    half_turns[i] = flip(half_turns[i] - rounder);
  }
  for (const float part_of_pi : {3.1414794921875f, 1.1315941810607910e-4f, 1.9841872589410059e-9f}) {
    for (std::size_t i = 0; i < Count; ++i) x[i] -= half_turns[i] * part_of_pi;
  }
  for (std::size_t i = 0; i < Count; ++i) square[i] = x[i] * x[i];
  const Several<Count> p = polynomial(square, {2.6083159809786594e-6f, -1.9810690719168633e-4f,
                                               8.3330785855650902e-3f, -1.6666659712791443e-1f});
  for (std::size_t i = 0; i < Count; ++i) x[i] += x[i] * square[i] * p[i];
  return x;
}

}  // namespace weft::bench::by_hand

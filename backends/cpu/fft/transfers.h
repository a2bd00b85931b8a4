#pragma once

#include <algorithm>
#include <array>

#include "backends/cpu/fft/vectors.h"

namespace weft::cpu::fft {

/// Kernels::load and Kernels::store. Signals that are rows are transposed in registers, those that are
/// adjacent columns are read as they lie, and any others go number by number.
template <class T, int Bytes>
class Transfers : Vectors<T, Bytes> {
  using Base = Vectors<T, Bytes>;
  using Base::get, Base::put, Base::lanes, Base::in_quad;
  using Points = Base::Points;
  using Vector = Base::Vector;

 public:
  WEFT_INLINED static void load(T* work, const std::int32_t* slots, const Signals<const T>& signals,
                                std::int64_t length, T sign) {
    const auto [first, step, spacing, imag, count] = signals;
    const Factors<T> factors{1, sign};
    if (step == 2 && imag == 1 && 2 * length >= in_quad) {
      load_rows<2>(work, slots, signals, length, factors);
    } else if (step == 1 && imag == 0 && length >= in_quad) {
      load_rows<1>(work, slots, signals, length, factors);
    } else if (count == lanes && spacing == 2 && imag == 1) {
      for (std::int64_t i = 0; i < length; ++i)
        put(work, slots[i], Base::read_run(first + i * step) * factors);
    } else if (count == lanes && spacing == 1) {
      for (std::int64_t i = 0; i < length; ++i) {
        const T* real = first + i * step;
        put(work, slots[i],
            Points{Base::read(real), imag != 0 ? Base::read(real + imag) : Vector{}} * factors);
      }
    } else {
      for (std::int64_t i = 0; i < length; ++i) {
        T* point = work + std::int64_t{slots[i]} * 2 * lanes;
        put(point, 0, Base::zero());
        for (int lane = 0; lane < count; ++lane) {
          const T* real = first + i * step + lane * spacing;
          point[lane] = *real;
          if (imag != 0) point[lanes + lane] = real[imag] * factors.imag;
        }
      }
    }
  }

  WEFT_INLINED static void store(const Signals<T>& signals, const T* work, std::int64_t length,
                                 Factors<T> factors) {
    const auto [first, step, spacing, imag, count] = signals;
    if (step == 2 && imag == 1 && 2 * length >= in_quad) {
      store_rows<2>(signals, work, length, factors);
    } else if (step == 1 && imag == 0 && length >= in_quad) {
      store_rows<1>(signals, work, length, factors);
    } else if (count == lanes && spacing == 2 && imag == 1) {
      for (std::int64_t i = 0; i < length; ++i) Base::write_run(first + i * step, get(work, i) * factors);
    } else if (count == lanes && spacing == 1) {
      for (std::int64_t i = 0; i < length; ++i) {
        const Points x = get(work, i) * factors;
        Base::write(first + i * step, x.re);
        if (imag != 0) Base::write(first + i * step + imag, x.im);
      }
    } else {
      for (std::int64_t i = 0; i < length; ++i) {
        const T* point = work + i * 2 * lanes;
        for (int lane = 0; lane < count; ++lane) {
          T* real = first + i * step + lane * spacing;
          *real = point[lane] * factors.real;
          if (imag != 0) real[imag] = point[lanes + lane] * factors.imag;
        }
      }
    }
  }

 private:
  // Lanes beyond the last row repeat it.
  template <class U>
  WEFT_INLINED static std::array<U*, lanes> rows_of(const Signals<U>& signals) {
    std::array<U*, lanes> rows{};
#pragma GCC unroll 8
    for (int lane = 0; lane < lanes; ++lane)
      rows[lane] = signals.first + std::min(lane, signals.count - 1) * signals.spacing;
    return rows;
  }

  // An element has one or two `Parts`. The last quad of a row may overlap the one before it.
  template <int Parts>
  WEFT_INLINED static void load_rows(T* work, const std::int32_t* slots, const Signals<const T>& signals,
                                     std::int64_t length, Factors<T> factors) {
    constexpr int together = in_quad / Parts;
    const auto rows = rows_of(signals);
    for (std::int64_t next = 0; next < length; next += together) {
      const std::int64_t i = std::min(next, length - together);
      Vector x[in_quad];
#pragma GCC unroll 4
      for (int row = 0; row < in_quad; ++row)
        x[row] = Base::read_quads(rows[row] + i * Parts, rows[lanes - in_quad + row] + i * Parts);
      Base::transpose(x);
#pragma GCC unroll 4
      for (int j = 0; j < together; ++j)
        put(work, slots[i + j],
            {x[j * Parts], Parts == 2 ? x[j * Parts + Parts - 1] * factors.imag : Vector{}});
    }
  }

  // From the last lane to the first, so a row that lanes repeat ends with what its own lane holds.
  template <int Parts>
  WEFT_INLINED static void store_rows(const Signals<T>& signals, const T* work, std::int64_t length,
                                      Factors<T> factors) {
    constexpr int together = in_quad / Parts;
    const auto rows = rows_of(signals);
    for (std::int64_t next = 0; next < length; next += together) {
      const std::int64_t i = std::min(next, length - together);
      Vector x[in_quad];
#pragma GCC unroll 4
      for (int j = 0; j < together; ++j) {
        const Points point = get(work, i + j) * factors;
        x[j * Parts + Parts - 1] = point.im;
        x[j * Parts] = point.re;
      }
      Base::transpose(x);
#pragma GCC unroll 8
      for (int lane = lanes - 1; lane >= 0; --lane)
        Base::write_quad(rows[lane] + i * Parts, x[lane % in_quad], lane >= in_quad);
    }
  }
};

}  // namespace weft::cpu::fft

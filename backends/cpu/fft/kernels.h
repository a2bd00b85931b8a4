#pragma once

#include <cstdint>

#include "backends/cpu/vector_unit.h"

// The vector loops that every Fourier transform on the CPU is made of. They are compiled with the library,
// so a new length costs its tables alone.
//
// Transforms run side by side, one in each lane. Their *work array* is a list of *points*, each of which is a
// vector of real parts and then one of imaginary parts. A *run* is a list of complex numbers as std::complex
// lays them out, and so is a table, unless it is said to hold points.
namespace weft::cpu::fft {

/// The largest prime that has a butterfly. Its cost for each point grows with the prime.
inline constexpr int largest_radix = 127;

/// What the real and the imaginary parts are multiplied by on their way, to scale and to conjugate them.
template <class T>
struct Factors {
  T real = 1;
  T imag = 1;
};

/// Where the signals of the lanes lie. Distances are in numbers of type T.
template <class T>
struct Signals {
  T* first;
  std::int64_t step;     ///< From one element of a signal to the next.
  std::int64_t spacing;  ///< From one signal to the next.
  std::int64_t imag;     ///< From a real part to its imaginary part, or 0 if there is none.
  int count;             ///< At most the lanes.
};

/// One stage of a transform in place, which joins `radix` transforms of `span` points each.
template <class T>
struct Stage {
  int radix;
  std::int64_t span;
  const T* twiddles;  ///< For each position in the span but the first, `radix - 1` of them.
  const T* roots;     ///< Of unity, of order `radix`.
};

/// The loops for one element type and one width of vectors.
template <class T>
struct Kernels {
  int lanes;
  /// Element i of the signals becomes point `slots[i]`. Its imaginary part is multiplied by `sign`.
  void (*load)(T* work, const std::int32_t* slots, const Signals<const T>& from, std::int64_t length, T sign);
  /// The first points become the elements of the signals.
  void (*store)(const Signals<T>& to, const T* work, std::int64_t length, Factors<T> factors);
  /// Applies a stage to all points.
  void (*join)(T* work, std::int64_t length, const Stage<T>& stage);
  /// Point `slots[i]` becomes point i of `from` times `table[i]`.
  void (*multiply)(T* to, const std::int32_t* slots, const T* from, const T* table, std::int64_t length);
  /// Multiplies point i by `table[i]`, and by point i of `points`.
  void (*twiddle)(T* work, const T* points, const T* table, std::int64_t length);
  /// With s and d the sum and the difference of point k and the conjugate of point `half - k`, those two
  /// become s + table[k] d and the conjugate of s - table[k] d, for k up to `half / 2`. That turns the
  /// transform of a real signal's pairs into twice its spectrum, and back.
  void (*untangle)(T* to, const std::int32_t* slots, const T* from, const T* table, std::int64_t half);
  /// The same for k in [begin, end) on runs, which may be one.
  void (*untangle_run)(T* to, const T* from, const T* table, std::int64_t half, std::int64_t begin,
                       std::int64_t end, Factors<T> before, Factors<T> after);
  /// The product of two runs. `to` may be `from`.
  void (*multiply_run)(T* to, const T* from, const T* table, std::int64_t length, Factors<T> before,
                       Factors<T> after);
};

/// The widest loops that `unit` can run, for float or double.
template <class T>
const Kernels<T>& kernels_for(VectorUnit unit);

}  // namespace weft::cpu::fft

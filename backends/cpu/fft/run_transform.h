#pragma once

#include <cstdint>

#include "backends/cpu/fft/lane_transform.h"
#include "backends/cpu/fft/lengths.h"

namespace weft::cpu::fft {

/// The forward transform of one length, for a single run of complex numbers, with all lanes and threads.
///
/// The run is a matrix. Its columns are transformed in lanes, twiddled, and stored as rows, and then the
/// columns of that are transformed in place. So memory is swept twice, whatever the length.
template <class T>
class RunTransform {
 public:
  /// Computes the tables. `length` is at least 1.
  RunTransform(const Kernels<T>& kernels, std::int64_t length);

  /// What a run takes of a jit::Confinement.
  [[nodiscard]] std::int64_t scratch_bytes() const;
  /// Roughly the instructions of a run.
  [[nodiscard]] double cost() const { return matrix_.cost; }

  /// The two do not overlap. The imaginary parts of `from` are multiplied by `sign`.
  void run(T* to, const T* from, T sign, Factors<T> after) const;

 private:
  [[nodiscard]] std::int64_t padded() const { return matrix_.rows * matrix_.columns; }
  void run_matrix(T* to, const T* from, T sign, Factors<T> after) const;
  void multiply(T* to, const T* from, const Table<T>& table, std::int64_t count, T sign,
                Factors<T> after) const;

  const Kernels<T>& kernels_;
  std::int64_t length_;
  MatrixRecipe matrix_;
  LaneTransform<T> down_;
  LaneTransform<T> across_;
  // A twiddle is a product of these two, which together are much smaller than the matrix.
  Table<T> lane_twiddles_;   // A point for each row.
  Table<T> group_twiddles_;  // For each group of columns, a number for each row.
  Table<T> chirp_;
  Table<T> filter_;
};

extern template class RunTransform<float>;
extern template class RunTransform<double>;

}  // namespace weft::cpu::fft

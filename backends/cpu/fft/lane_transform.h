#pragma once

#include <cstdint>
#include <vector>

#include "backends/cpu/fft/kernels.h"
#include "backends/cpu/fft/tables.h"

namespace weft::cpu::fft {

/// The forward transform of one length, for a complex signal in each lane.
template <class T>
class LaneTransform {
 public:
  /// Computes the tables. `length` is at least 1.
  LaneTransform(const Kernels<T>& kernels, std::int64_t length);

  /// The points in its work array. Both the signal and its transform leave room for one more behind them.
  [[nodiscard]] std::int64_t points() const { return convolves() ? 2 * padded_ + 1 : length_ + 1; }
  /// Roughly the instructions of a run.
  [[nodiscard]] double cost() const { return cost_; }
  /// The point that each element of the signal must be in, followed by one that is free.
  [[nodiscard]] const std::int32_t* slots() const { return convolves() ? in_order() : scrambled_.data(); }
  /// 0, 1, 2 and so on, as far as the length.
  [[nodiscard]] const std::int32_t* in_order() const { return in_order_.data(); }

  /// Leaves the transform in the first points, in order.
  void run(T* work) const;

 private:
  [[nodiscard]] bool convolves() const { return padded_ != length_; }
  void plan_stages();
  void plan_convolution();
  void run_stages(T* work) const;

  const Kernels<T>& kernels_;
  std::int64_t length_;
  std::int64_t padded_;  // The length that the stages are for.
  double cost_;
  std::vector<Stage<T>> stages_;
  Table<T> twiddles_;
  std::vector<std::int32_t> in_order_;
  std::vector<std::int32_t> scrambled_;  // Each position with its digits reversed, as the stages need it.
  std::vector<std::int32_t>
      mirrored_;  // The same for minus the position, which makes the stages go backward.
  Table<T> chirp_;
  Table<T> filter_;
};

extern template class LaneTransform<float>;
extern template class LaneTransform<double>;

}  // namespace weft::cpu::fft

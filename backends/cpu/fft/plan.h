#pragma once

#include <cstdint>
#include <memory>

#include "backends/cpu/fft/kernels.h"
#include "ir/fft.h"

namespace weft::cpu::fft {

/// One call. Both tensors are dense, with the shape [outer, the transformed axis, inner], and are not empty.
template <class T>
struct Batch {
  const T* from;
  T* to;
  std::int64_t outer;
  std::int64_t inner;
  ir::FftLayout::RealSide real_side;
  T sign;  ///< -1 if it goes backward, and otherwise 1.
  T scale;
};

/// What tells plans apart.
template <class T>
struct PlanKey {
  const Kernels<T>* kernels;
  std::int64_t length;
  bool is_real;   ///< On either side.
  bool in_lanes;  ///< Each lane has a signal. Otherwise all lanes work on one.

  friend bool operator==(const PlanKey&, const PlanKey&) = default;
};

/// Beyond this length, the work array of adjacent rows is too large for the nearest caches.
inline constexpr std::int64_t longest_rows_in_lanes = 1024;

/// Whether signals of `length` in a tensor of that shape are best given a lane each.
bool suits_lanes(std::int64_t outer, std::int64_t length, std::int64_t inner, int lanes);

/// The tables for one length, and the order in which to call the kernels. Any thread may use it.
template <class T>
class Plan {
 public:
  virtual ~Plan() = default;
  /// Transforms all signals. Under a jit::Confinement with most_scratch(), it allocates nothing.
  virtual void run(const Batch<T>& batch) const = 0;
};

/// Computes a plan. Throws LimitError.
template <class T>
std::shared_ptr<const Plan<T>> make_plan(const PlanKey<T>& key);

/// In complex numbers, the scratch that is enough for any plan of `length`.
ir::Size most_scratch(const ir::Size& length, int lanes);

}  // namespace weft::cpu::fft

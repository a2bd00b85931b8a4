#pragma once

#include <set>

#include "backends/gpu/source/layout.h"

namespace weft::gpu {

/// Which of the arrays that a group's threads share and change are touched by some code. A barrier must part
/// two pieces whose footprints conflict.
class Footprint {
 public:
  /// Of no code.
  Footprint() = default;
  /// Of a statement outside lanes.
  Footprint(const jit::kernel::Statement& statement, const KernelLayout& layout);
  /// Of a block outside lanes.
  Footprint(const jit::kernel::Block& block, const KernelLayout& layout);

  /// Adds what `other` touches.
  void add(const Footprint& other);
  /// Leaves out the outputs.
  void keep_local_arrays(const KernelLayout& layout);
  /// Whether one may write an element that another thread touches in the other.
  [[nodiscard]] bool conflicts_with(const Footprint& other) const;

 private:
  void note(const jit::kernel::Statement& statement, bool in_lanes, const KernelLayout& layout);

  std::set<int> read_;
  std::set<int> written_;
  std::set<int> written_by_first_;  // Outside lanes, thread 0 alone stores.
};

/// Whether the threads of a group share a copy between them. Otherwise it is like so many loads and stores.
bool is_shared_out(const jit::kernel::Copy& copy, const KernelLayout& layout);

}  // namespace weft::gpu

#pragma once

#include <cstdint>
#include <limits>

namespace weft::jit {

/// All that the planner knows of a device. A plan is a function of a graph and this record.
struct Machine {
  int cores = 1;  ///< That run tasks at once. A limit on threads does not change it, and so changes no plan.
  int vector_bytes = 16;
  int vector_registers = 16;
  std::int64_t line_bytes = 64;
  std::int64_t l1_bytes = 32 << 10;  ///< Each cache for data, as one core sees it.
  std::int64_t l2_bytes = 512 << 10;
  std::int64_t last_level_bytes = 32 << 20;
  std::int64_t launch_cost = 0;  ///< In instructions. Less work than this does not pay for a second core.
  /// The most threads that run one task together, a power of two. If there are several, each is a lane.
  int task_threads = 1;
  /// So many tasks fill any machine of this kind. It stands in for `cores` where a cut regroups a sum.
  int ample_tasks = 64;
  /// The most items that a task walks side by side, if each is a stream through memory. Streams whose
  /// distance is a power of two share one set of a CPU's cache, which holds four in and four out.
  int streams = 4;
  std::int64_t most_outputs = std::numeric_limits<std::int64_t>::max();  ///< Of one kernel.
  std::int64_t atomic_bytes = 0;  ///< Of the widest element that threads can update at once.
  bool has_f64 = true;
  bool prefetches = true;  ///< False where other threads run while one waits for memory.

  /// launch_cost in elements of f32 times the op table's costs.
  [[nodiscard]] std::int64_t least_parallel_work() const { return launch_cost * lanes(sizeof(float)); }
  /// How many elements of `bytes` each fill a register. Narrow types mostly widen to compute, so they get
  /// no more lanes than f32 does.
  [[nodiscard]] int lanes(std::int64_t bytes) const {
    return vector_bytes / static_cast<int>(bytes < 4 ? 4 : bytes);
  }
};

}  // namespace weft::jit

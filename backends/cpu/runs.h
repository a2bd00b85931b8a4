#pragma once

#include <map>

#include "backends/cpu/lanes.h"
#include "jit/kernel/kernel.h"

namespace weft::cpu {

/// The loads and stores of a serial loop inside lanes that walk each lane along a row of its own. One element
/// at a time, each takes an instruction or two for every lane. With the loop unrolled, each lane moves a run
/// of elements at once, and a few shuffles transpose the runs.
class Runs {
 public:
  /// How many iterations are unrolled.
  static constexpr int iterations = 4;

  /// Finds them in `loop`, whose index must be bound. `arrays` are by memory. Both must outlive the object,
  /// as must `lanes`.
  Runs(const jit::kernel::Loop& loop, const std::vector<Array>& arrays, Lanes& lanes);

  /// Whether there are none, or the loop is not worth unrolling.
  [[nodiscard]] bool empty() const { return walks_.empty(); }
  /// Whether a Load or a Store of the loop is one of them.
  [[nodiscard]] bool covers(const void* access) const { return walks_.contains(access); }

  /// Goes on to the next of the unrolled iterations.
  void advance() { ++iteration_; }
  /// The value of `access` in this iteration.
  llvm::Value* load(const jit::kernel::Load& access);
  /// Keeps `value`, and writes the run once it is whole.
  void store(const jit::kernel::Store& access, llvm::Value* value);

 private:
  struct Walk {
    int length;  // Of a run, in elements.
    bool backward;
    std::vector<llvm::Value*> run{};  // In the order of memory.
  };

  [[nodiscard]] int place_in(const Walk& walk) const;

  const std::vector<Array>& arrays_;
  Lanes& lanes_;
  std::map<const void*, Walk> walks_;
  int iteration_ = 0;
};

}  // namespace weft::cpu

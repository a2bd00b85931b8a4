#pragma once

#include "jit/runtime/run.h"

namespace weft::jit {

/// A launch, a library call or a copy whose turn it is.
struct WatchedStep {
  const Step& step;
  const Run& run;
  std::span<const std::int64_t> loop_steps;  ///< For each Repeat around it, outermost first, the steps done.

  /// What it computes, or null for a copy.
  [[nodiscard]] const StepInfo* info() const;
};

/// Stands between a run and each of its steps.
class StepWatcher {
 public:
  virtual ~StepWatcher() = default;
  /// Must call `perform` once, which returns false if the step had nothing to do.
  virtual void watch(const WatchedStep& step, FunctionRef<bool()> perform) = 0;
};

}  // namespace weft::jit

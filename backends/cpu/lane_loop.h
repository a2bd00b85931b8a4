#pragma once

#include "backends/cpu/control_flow.h"
#include "jit/kernel/kernel.h"

namespace weft::cpu {

/// What a kernel's code is being emitted with.
struct CodeContext {
  const OpContext& ops;
  Lanes& lanes;
  ControlFlow& flow;
};

/// Emits a loop of `kernel` that runs in lanes, as explicit vector code, so nothing is left to LLVM's
/// vectoriser. `totals` and the result are its accumulators as scalars, and `body` sees them as vectors.
Values emit_lane_loop(const CodeContext& context, const jit::kernel::Kernel& kernel,
                      const jit::kernel::Loop& loop, Values totals, const ControlFlow::Iteration& body);

}  // namespace weft::cpu

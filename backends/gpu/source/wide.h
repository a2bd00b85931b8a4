#pragma once

#include "jit/kernel/kernel.h"

namespace weft::gpu {

/// The accesses of a loop in lanes that a thread can make for four neighbouring iterations at once: the loads
/// before them all, and the stores after.
struct WideAccesses {
  std::vector<const jit::kernel::Load*> loads;
  std::vector<const jit::kernel::Store*> stores;  ///< No two to one memory.
};

/// Those of `loop`, which is in `kernel`.
WideAccesses find_wide_accesses(const jit::kernel::Kernel& kernel, const jit::kernel::Loop& loop);

}  // namespace weft::gpu

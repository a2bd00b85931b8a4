#pragma once

#include <memory>

#include "backends/cpu/emit.h"

namespace weft::cpu {

/// A kernel loaded into this process.
struct MachineCode {
  KernelFunction function = nullptr;
  ir::Size scratch_bytes;        ///< See emit_kernel.
  std::shared_ptr<void> memory;  ///< Dropping it unloads the function.
};

/// Loads `kernel` from the disk cache, or else compiles it for the host, loads it and keeps it there. Any
/// number of threads may do so at once.
MachineCode load_kernel(const jit::kernel::Kernel& kernel, VectorUnit unit);

}  // namespace weft::cpu

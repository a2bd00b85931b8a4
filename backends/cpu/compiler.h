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

/// The bytes in the host's widest vector register that works on all element types.
int host_vector_bytes();
/// How many vector registers it has.
int host_vector_registers();

/// Compiles `kernel` for the host and loads it. Any number of threads may compile at once.
MachineCode compile_kernel(const jit::kernel::Kernel& kernel, int vector_bytes);

/// The optimised LLVM IR (Listing::code) or the assembly that compile_kernel would make.
std::string list_kernel(const jit::kernel::Kernel& kernel, const std::string& name, int vector_bytes,
                        jit::Listing listing);

}  // namespace weft::cpu

#pragma once

#include "backends/cpu/object_code.h"
#include "jit/target.h"

namespace weft::cpu {

/// The host's architecture, and what LLVM calls its processor.
std::string host_processor();
/// The version of the LLVM that is loaded.
std::string llvm_version();
/// The bytes in the host's widest vector register that works on all element types.
int host_vector_bytes();
/// How many vector registers it has.
int host_vector_registers();

/// Compiles `kernel` for the host. Any number of threads may compile at once.
ObjectCode compile_kernel(const jit::kernel::Kernel& kernel, int vector_bytes);
/// All that the result depends on, besides the kernel and weft's own build.
std::string describe_compiler(int vector_bytes);

/// The optimised LLVM IR (Listing::code) or the assembly that compile_kernel would make.
std::string list_kernel(const jit::kernel::Kernel& kernel, const std::string& name, int vector_bytes,
                        jit::Listing listing);

}  // namespace weft::cpu

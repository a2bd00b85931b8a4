#pragma once

#include "backends/cpu/object_code.h"
#include "backends/cpu/vector_unit.h"
#include "jit/target/target.h"

namespace weft::cpu {

/// The host's architecture, and what LLVM calls its processor.
std::string host_processor();
/// The version of the LLVM that weft was linked with.
std::string llvm_version();
/// The best that the host has.
InstructionSet host_instructions();

/// Compiles `kernel` for the host; or, for instructions other than the host's, for the plainest processor
/// that has them. Any number of threads may compile at once. A failure inside LLVM is a CompileError.
ObjectCode compile_kernel(const jit::kernel::Kernel& kernel, VectorUnit unit);
/// All that the result depends on, besides the kernel and weft's own build.
std::string describe_compiler(VectorUnit unit);

/// The optimised LLVM IR (Listing::code) or the assembly that compile_kernel would make.
std::string list_kernel(const jit::kernel::Kernel& kernel, const std::string& name, VectorUnit unit,
                        jit::Listing listing);

}  // namespace weft::cpu

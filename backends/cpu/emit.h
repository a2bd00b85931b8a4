#pragma once

#include <string>

#include "backends/cpu/vector_unit.h"
#include "jit/runtime/cancel.h"
#include "jit/target/target.h"

namespace llvm {
class Module;
}

namespace weft::cpu {

/// A compiled kernel. It runs tiles [begin, end), which is not empty, and returns false after filling
/// `failure`. `scratch` is its own for the call, and aligned to a cache line. Once `cancelled` is set, each
/// While ends.
using KernelFunction = bool (*)(const jit::Address* arguments, const std::int64_t* sizes, std::int64_t begin,
                                std::int64_t end, std::byte* scratch, jit::Failure* failure,
                                const jit::CancelFlag* cancelled);

/// Adds `kernel` to `module` as a KernelFunction called `name`, in explicit vector code. Returns the bytes
/// of scratch that it needs, which evaluates on the values of Kernel::sizes.
ir::Size emit_kernel(llvm::Module& module, const jit::kernel::Kernel& kernel, const std::string& name,
                     VectorUnit unit);

}  // namespace weft::cpu

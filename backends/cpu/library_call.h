#pragma once

#include "backends/cpu/lane_loop.h"

namespace weft::cpu {

/// Gives the kernel so many uninitialised bytes, which its lanes share.
using Allocator = std::function<llvm::Value*(const ir::Size& bytes)>;

/// Emits `call` through `task`, the kernel's KernelTask. The kernel returns false if the callee throws.
void emit_call(const CodeContext& context, const jit::kernel::Call& call, const std::vector<Array>& arrays,
               llvm::Value* task, const Allocator& allocate);

}  // namespace weft::cpu

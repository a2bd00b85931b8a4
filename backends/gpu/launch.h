#pragma once

#include "backends/gpu/memory.h"
#include "backends/gpu/source/layout.h"

namespace weft::gpu {

/// A FailureRecord in device memory, which starts clear.
std::unique_ptr<jit::FailureRecord> make_record(Driver& driver, Memory& memory);

/// What launches `kernel`, which is `entry` of `module` and was emitted with `layout`. `idle_record` comes
/// from make_record, and stands in where a run has none. It and `driver` and `memory` outlive the result.
std::shared_ptr<const jit::CompiledKernel> make_launcher(const jit::kernel::Kernel& kernel,
                                                         KernelLayout layout,
                                                         std::shared_ptr<const Module> module,
                                                         std::size_t entry, Driver& driver, Memory& memory,
                                                         jit::FailureRecord& idle_record);

}  // namespace weft::gpu

#pragma once

#include "backends/gpu/source/functions.h"
#include "backends/gpu/source/layout.h"

namespace weft::gpu {

/// The kernel as a function called `name`, in the C of dialect.h. Its parameters are the pointers of the
/// layout; the scratch and the record, if it has them; and the numbers, or else their table.
std::string emit_source(const jit::kernel::Kernel& kernel, const KernelLayout& layout, std::string_view name,
                        Functions& functions);

}  // namespace weft::gpu

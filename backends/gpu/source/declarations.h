#pragma once

#include "backends/gpu/source/layout.h"
#include "backends/gpu/source/source_text.h"

// How a kernel's source names what its layout gives it.
namespace weft::gpu {

/// One of the numbers of a launch: a parameter, or an element of their table.
std::string launch_number(const KernelLayout& layout, std::size_t position);

/// Declares m0, m1 and so on, for the kernel's memories. `spell` gives the text of a size.
void declare_memories(SourceText& text, const jit::kernel::Kernel& kernel, const KernelLayout& layout,
                      FunctionRef<std::string(const ir::Size&)> spell);

/// The parameters of the kernel function, whose body is `text`.
std::vector<std::string> kernel_parameters(const SourceText& text, const jit::kernel::Kernel& kernel,
                                           const KernelLayout& layout);

}  // namespace weft::gpu

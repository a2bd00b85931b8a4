#pragma once

#include <vector>

#include "jit/kernel/kernel.h"

namespace weft::cpu {

/// One statement, or several Computes of one elementary function that do not depend on each other.
using Bundle = std::vector<const jit::kernel::Statement*>;

/// The statements of `block` in an order that brings up to `most` such Computes together. Each is a long
/// chain of instructions, and a processor overlaps chains poorly unless their instructions alternate.
std::vector<Bundle> overlap_chains(const jit::kernel::Kernel& kernel, const jit::kernel::Block& block,
                                   std::size_t most);

}  // namespace weft::cpu

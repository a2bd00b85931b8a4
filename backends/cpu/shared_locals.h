#pragma once

#include <vector>

#include "jit/kernel/kernel.h"

namespace weft::cpu {

/// For each memory of `kernel`, whether it is a local array of integers or bools in which all lanes would
/// hold the same. One copy then serves them all. So a counter stays a scalar, and what it indexes needs no
/// gather.
std::vector<bool> shared_locals(const jit::kernel::Kernel& kernel);

}  // namespace weft::cpu

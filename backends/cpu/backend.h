#pragma once

#include "jit/target/backend.h"

namespace weft::cpu {

/// The backend that generates vector code for the host with LLVM, threads it with TBB, and hands large
/// matmuls to oneDNN. Throws what planned_machine throws.
std::unique_ptr<jit::Backend> make_backend();

}  // namespace weft::cpu

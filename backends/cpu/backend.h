#pragma once

#include "jit/target/backend.h"

namespace weft::cpu {

/// The backend that generates vector code for the host with LLVM, threads it with TBB, and hands large
/// matmuls to oneDNN. WEFT_VECTOR_BITS sets the width of its vectors; a bad value is a ValueError.
std::unique_ptr<jit::Backend> make_backend();

}  // namespace weft::cpu

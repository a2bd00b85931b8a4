#pragma once

#include "jit/target/target.h"

namespace weft::cpu {

/// An Op::argsort of elements of `dtype`, with its rows shared among threads.
std::shared_ptr<const jit::LibraryOp> claim_argsort(const ir::Operation& operation, DType dtype);

}  // namespace weft::cpu

#pragma once

#include "jit/target.h"

namespace weft::onednn {

/// Whether oneDNN should take this matmul: it is in f32, and each product is large enough to repay the call
/// and the packing. A symbolic size counts as large.
bool claims_matmul(const ir::Type& left, const ir::Type& right);

/// Runs a claimed matmul in host memory, on weft's own threads.
void multiply(const jit::ProductCall& call);

}  // namespace weft::onednn

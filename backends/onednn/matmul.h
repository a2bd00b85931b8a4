#pragma once

#include "jit/target.h"

namespace weft::onednn {

/// The matmul through oneDNN, on weft's own threads; or null unless it is in f32 and large enough to repay
/// the call and the packing.
std::shared_ptr<const jit::LibraryOp> claim_matmul(const ir::Type& left, const ir::Type& right);

}  // namespace weft::onednn

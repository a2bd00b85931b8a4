#pragma once

#include "jit/target/target.h"

namespace weft::onednn {

/// The matmul through oneDNN, on weft's own threads; or null for any type but f32.
std::shared_ptr<const jit::LibraryOp> claim_matmul(DType dtype);

}  // namespace weft::onednn

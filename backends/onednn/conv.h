#pragma once

#include "ir/conv.h"
#include "jit/target.h"

namespace weft::onednn {

/// The convolution through oneDNN, on weft's own threads; or null unless it is in f32 and one image has
/// channels and work enough to repay the changes of layout.
std::shared_ptr<const jit::LibraryOp> claim_conv(const ir::ConvLayout& layout, const ir::Type& images,
                                                 const ir::Type& filters);

}  // namespace weft::onednn

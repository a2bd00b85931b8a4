#pragma once

#include "ir/builder.h"
#include "ir/conv.h"

namespace weft::jit {

/// An Op::conv as a sum over the product of the filters and the windows. Fusion stores neither the windows
/// nor the product.
ir::Value expand_conv(ir::Builder& builder, const ir::ConvLayout& layout, ir::Value images,
                      ir::Value filters);

}  // namespace weft::jit

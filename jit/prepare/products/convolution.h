#pragma once

#include "ir/builder.h"
#include "ir/conv.h"
#include "jit/target/target.h"

// The two forms that an Op::conv takes in generated code.
namespace weft::jit {

/// An Op::conv with its operands.
struct Convolution {
  ir::ConvLayout layout;
  ir::Value images;
  ir::Value filters;
};

/// `conv` as a sum over the product of the filters and the windows. Fusion stores neither the windows nor the
/// product, and runs lanes along the rows of the image.
ir::Value expand_conv(ir::Builder& builder, const Convolution& conv);

/// Whether `conv` has the channels to fill a register, and the work to repay copies of its operands.
bool repays_tiles(const ir::Graph& graph, const Convolution& conv);

/// `conv` as an Op::tiled_conv between two transposes, which take the channels to the last axis and back.
/// With `keeps_filters`, filters that come from an input are packed only once.
ir::Value tile_conv(ir::Builder& builder, Convolution conv, bool keeps_filters, const Machine& machine);

}  // namespace weft::jit

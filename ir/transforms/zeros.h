#pragma once

#include "ir/ports.h"
#include "ir/size/guards.h"

namespace weft::ir::autodiff {

/// `graph` with the same values, spelt so that the chain rule is right where it would meet a corner at 0: in
/// the square of a length, and in xlogy. Its equal nodes must be merged, and `varying` flags its parameters.
Graph with_slopes_at_zero(const Graph& graph, const Mask& varying, Guards& guards);

}  // namespace weft::ir::autodiff

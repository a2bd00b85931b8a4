#pragma once

#include "jit/target.h"

namespace weft::jit {

/// Chooses how each contraction runs. A small matmul becomes a sum of products, which fuses like any
/// reduction. A larger one becomes an Op::tiled_matmul, unless its right operand is large and new on every
/// run, and `target` claims it: a library then packs it piece by piece, with no copy of the whole.
ir::Graph lower_contractions(const ir::Graph& graph, ir::Guards& guards, const Target& target);

}  // namespace weft::jit

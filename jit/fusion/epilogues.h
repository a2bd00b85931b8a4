#pragma once

#include "ir/graph.h"

namespace weft::jit {

/// For each value, whether it ends a run of elementwise ops that alone read a tiled_matmul. Stored in the
/// product's place, it costs no more memory, and those ops run while the sums are in cache.
std::vector<bool> epilogue_ends(const ir::Graph& graph);

}  // namespace weft::jit

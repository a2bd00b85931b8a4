#pragma once

#include "jit/target.h"

namespace weft::jit {

/// Whether a matmul repays the packing of an operand. A symbolic size counts as large.
bool is_large_matmul(const ir::Type& left, const ir::Type& right);

/// Chooses how each contraction runs. Those that `target` claims stay; the others become generated code.
ir::Graph lower_contractions(const ir::Graph& graph, ir::Guards& guards, const Target& target);

}  // namespace weft::jit

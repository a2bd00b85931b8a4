#pragma once

#include "jit/target.h"

namespace weft::jit {

/// Optimises the graph and brings it to the form that fusion takes:
///  - it has no composite, no arithmetic on f16 or bf16, and no contraction but tiled_matmul and those that
///  `target` claims;
///  - a scan has no sequences, but binds a step counter that has a slot, and slices its captures by that;
///  - each result of a graph or body, less any reshapes, is a different value and no parameter;
///  - a long reduction with too few results to share among threads is done in blocks.
void prepare_graph(Program& program, const Target& target);

}  // namespace weft::jit

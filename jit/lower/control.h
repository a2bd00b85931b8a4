#pragma once

#include "jit/kernel/builder.h"
#include "jit/lower/place.h"
#include "jit/target/target.h"

namespace weft::jit {

/// Makes a whole loop, cond or map, which is a node of `graph` that ir::fits_in_kernel, the body of a kernel.
/// The blocks of a map are the grid. `place_of` gives the kernel's memory for the operands and results.
void lower_control(kernel::Builder& builder, const ir::Graph& graph, const ir::Node& node,
                   const PlaceOf& place_of, const Target& target);

}  // namespace weft::jit

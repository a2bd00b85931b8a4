#pragma once

#include "jit/kernel/builder.h"
#include "jit/lower/place.h"
#include "jit/lower/schedule/schedule.h"

namespace weft::jit {

/// Like lower_group, for a group whose first nest is a tiled_matmul. Returns roughly the instructions in
/// one point of the grid.
ir::Size lower_product(kernel::Builder& builder, const ir::Graph& graph, const Group& group,
                       Placement placement, const Machine& machine, const PlaceOf& place_of);

}  // namespace weft::jit

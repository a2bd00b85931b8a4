#pragma once

#include "jit/kernel/builder.h"
#include "jit/lower/place.h"
#include "jit/lower/schedule/schedule.h"
#include "jit/target/target.h"

namespace weft::jit {

/// Schedules `group` and appends its loops to a kernel. `place_of` gives the kernel's memory for each value
/// that the group reads from outside, and for each of its nests that is in memory. Returns roughly the
/// instructions in one point of the grid.
ir::Size lower_group(kernel::Builder& builder, const ir::Graph& graph, const Group& group,
                     Placement placement, const Target& target, const PlaceOf& place_of);

}  // namespace weft::jit

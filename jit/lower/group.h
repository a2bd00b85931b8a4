#pragma once

#include "jit/kernel/builder.h"
#include "jit/lower/place.h"
#include "jit/lower/schedule.h"

namespace weft::jit {

/// Appends the loops of `group` to a kernel. `place_of` gives the kernel's memory for each value that the
/// group reads from outside, and for each of its stages that is in memory.
void lower_group(kernel::Builder& builder, const ir::Graph& graph, const Group& group,
                 const Schedule& schedule, const PlaceOf& place_of);

}  // namespace weft::jit

#pragma once

#include "jit/kernel/builder.h"
#include "jit/lower/place.h"
#include "jit/lower/schedule/schedule.h"

namespace weft::jit {

/// lower_scatter for a GPU, outside lanes.
ir::Size lower_gpu_scatter(kernel::Builder& builder, const ir::Graph& graph, const LoopNest& nest,
                           Placement placement, const Machine& machine, const PlaceOf& place_of);

}  // namespace weft::jit

#pragma once

#include "jit/kernel/builder.h"
#include "jit/lower/place.h"
#include "jit/lower/schedule/schedule.h"

namespace weft::jit {

/// Lowers the nest of an Op::scatter, whose result already holds `self`. Returns the cost of one point of
/// the grid.
ir::Size lower_scatter(kernel::Builder& builder, const ir::Graph& graph, const LoopNest& nest,
                       Placement placement, const Machine& machine, const PlaceOf& place_of);

}  // namespace weft::jit

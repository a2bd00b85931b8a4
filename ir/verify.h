#pragma once

#include "ir/graph.h"

namespace weft::ir {

/// Throws unless, in the graph and all its regions, every value is defined once and before its uses,
/// and has the type that its op's rule gives. Sizes are compared at their symbols' current values.
void verify(const Graph& graph);

}  // namespace weft::ir

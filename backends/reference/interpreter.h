#pragma once

#include "backends/reference/array.h"
#include "ir/graph.h"

namespace weft::reference {

/// Runs a graph whose sizes are all constants, node by node. No array is written after the op that
/// makes it, so the results may share memory with each other and with the arguments.
Arrays interpret(const ir::Graph& graph, Arrays arguments);

}  // namespace weft::reference

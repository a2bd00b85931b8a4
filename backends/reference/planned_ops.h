#pragma once

#include "backends/reference/interpreter.h"

// What the planner's own ops mean. An evaluation never meets them, but the check of a single kernel does.
namespace weft::reference {

/// Whether only the planner makes `operation`.
bool is_planned(const ir::Operation& operation);

/// The results, of `types`, of such an operation.
Arrays run_planned(const ir::Operation& operation, const Arrays& operands, std::span<const ir::Type> types,
                   Observer& observer);

}  // namespace weft::reference

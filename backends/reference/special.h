#pragma once

#include "backends/reference/array.h"
#include "ir/graph.h"

namespace weft::reference {

/// Computes a special function by its formula for f64, whatever the dtype. Stored values check that formula.
void special_function(const ir::Operation& operation, std::span<const Array> operands, const Array& result);

}  // namespace weft::reference

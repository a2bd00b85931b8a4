#pragma once

#include "backends/reference/array.h"
#include "ir/graph.h"

namespace weft::reference {

/// Op::scatter and Op::scatter_reduce. As in PyTorch, each update rounds to the element type, or to f32 for
/// the half types.
void scatter(const ir::Operation& operation, std::span<const Array> operands, const Array& result);

}  // namespace weft::reference

#pragma once

#include "backends/reference/array.h"
#include "ir/graph.h"

// The ops that combine many elements. Floats are combined in f64 and rounded once, into `result`.
namespace weft::reference {

/// The four reductions.
void reduce(const ir::Operation& operation, const Array& x, const Array& result);
/// Op::matmul and Op::conv.
void contract(const ir::Operation& operation, const Array& left, const Array& right, const Array& result);

}  // namespace weft::reference

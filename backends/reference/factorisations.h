#pragma once

#include <span>

#include "backends/reference/array.h"
#include "ir/graph.h"

namespace weft::reference {

/// solve, solve_triangular, det, slogdet or cholesky, by the textbook's loops: in f64, rounded once.
void factorise(const ir::Operation& operation, std::span<const Array> operands, const Array& result);

}  // namespace weft::reference

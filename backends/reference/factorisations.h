#pragma once

#include <span>

#include "backends/reference/array.h"
#include "ir/graph.h"

namespace weft::reference {

/// One of the solves, det, slogdet, cholesky, lu or qr, by the textbook's loops in long double.
void factorise(const ir::Operation& operation, std::span<const Array> operands,
               std::span<const Array> results);

}  // namespace weft::reference

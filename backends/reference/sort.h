#pragma once

#include "backends/reference/array.h"
#include "ir/graph.h"

namespace weft::reference {

/// Op::argsort.
void argsort(const ir::Operation& operation, const Array& x, const Array& result);

}  // namespace weft::reference

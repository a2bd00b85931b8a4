#pragma once

#include "backends/reference/array.h"
#include "ir/graph.h"

namespace weft::reference {

/// Op::fft, in long double.
void fourier_transform(const ir::Operation& operation, const Array& operand, const Array& result);

}  // namespace weft::reference

#pragma once

#include <span>

#include "ir/graph.h"

namespace weft::reference {

/// An elementwise op on one element of each operand. The caller casts the answer to the result's dtype,
/// which rounds or wraps it. Throws jit::Fault for an integer divisor of 0.
ir::Literal apply_elementwise(const ir::Operation& operation, std::span<const ir::Literal> operands);

}  // namespace weft::reference

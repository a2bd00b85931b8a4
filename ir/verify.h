#pragma once

#include "ir/infer.h"

namespace weft::ir {

/// Throws unless, in the graph and all its regions, every value is defined once and before its uses,
/// and has the type that its op's rule gives. Sizes are compared at their symbols' current values.
void verify(const Graph& graph);

/// For an operation that a person wrote: throws the user's error for whatever recording rules out, and so
/// infer() and body_parameters() take for granted. It does not look at regions, which may still be missing.
void verify_operands(const Operation& operation, OperandTypes operands, Assumptions& assumptions);

}  // namespace weft::ir

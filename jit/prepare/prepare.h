#pragma once

#include "jit/target.h"

namespace weft::jit {

/// Optimises the graph and brings it to the form that fusion takes, which has no composite and no arithmetic
/// on f16 or bf16, and of which all that jit/prepare/passes.h says is true.
void prepare_graph(Program& program, const Target& target);

}  // namespace weft::jit

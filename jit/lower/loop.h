#pragma once

#include "jit/kernel/builder.h"
#include "jit/lower/place.h"
#include "jit/target.h"

namespace weft::jit {

/// Whether `scan` should compile with its loop into one kernel: its body calls no library, and is not
/// known to be large enough for threads to pay in every step.
bool runs_as_one_kernel(const ir::Node& scan);

/// Appends all of `scan`, a node of `graph`, to a kernel. `place_of` gives the kernel's memory for its
/// operands and results.
void lower_scan(kernel::Builder& builder, const ir::Graph& graph, const ir::Node& scan,
                const PlaceOf& place_of, const Limits& limits);

}  // namespace weft::jit

#pragma once

#include "backends/reference/array.h"
#include "ir/graph.h"

namespace weft::reference {

/// Any composite from Op::eigh to Op::expm_frechet.
void apply_spectral(const ir::Operation& operation, std::span<const Array> operands,
                    std::span<const Array> results);

}  // namespace weft::reference

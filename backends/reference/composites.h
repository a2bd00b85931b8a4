#pragma once

#include <span>

#include "backends/reference/array.h"
#include "ir/graph.h"

namespace weft::reference {

/// Any composite, from its definition and not from its expansion: in f64, rounded once into `result`.
void apply_composite(const ir::Operation& operation, std::span<const Array> operands, const Array& result);
/// The same for one that has several results.
void apply_composite(const ir::Operation& operation, std::span<const Array> operands,
                     std::span<const Array> results);

}  // namespace weft::reference

#pragma once

#include "jit/target/backend.h"

namespace weft::jit {

/// Does what `executable.run` does, under the checks and the profiles that are on. `recorded` gives the graph
/// of this call, whose lines they report. A check that finds something throws CheckError.
Buffers run_watched(Backend& backend, const Executable& executable, FunctionRef<ir::Graph()> recorded,
                    std::span<Buffer> inputs, std::span<const std::int64_t> slots);

}  // namespace weft::jit

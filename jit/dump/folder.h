#pragma once

#include "jit/target/backend.h"

namespace weft::jit {

/// If WEFT_DUMP names a folder, makes a new one in it, with a reproducer of `computation` on `inputs` and
/// every stage of its compilation. It runs nothing. Throws FormatError if it cannot write.
void dump_if_asked(Backend& backend, const Computation& computation, std::span<const Buffer> inputs);

}  // namespace weft::jit

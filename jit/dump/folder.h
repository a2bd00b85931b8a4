#pragma once

#include "jit/backend.h"

namespace weft::jit {

/// If WEFT_DUMP names a folder, makes a new one in it, with a reproducer of `program` on `inputs` and every
/// stage of its compilation. It runs nothing. Throws FormatError if it cannot write.
void dump_if_asked(Backend& backend, const Program& program, std::span<const Buffer> inputs);

}  // namespace weft::jit

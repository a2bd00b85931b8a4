#pragma once

#include "jit/target/backend.h"

namespace weft::jit {

/// Runs `executable` on `host_inputs`, and gives the interpreter what each kernel and library call reads.
/// Describes the first whose result differs, with the lines that its ops have in `recorded`.
std::optional<std::string> find_wrong_step(Backend& backend, const Executable& executable,
                                           const ir::Graph& recorded, std::span<const Buffer> host_inputs,
                                           std::span<const std::int64_t> slots);

}  // namespace weft::jit

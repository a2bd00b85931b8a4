#pragma once

#include <memory>

#include "jit/target/backend.h"

namespace weft::reference {

/// The interpreter that every other backend is checked against. It runs the graph as it was recorded,
/// one op at a time and on the calling thread, and shares no pass or lowering with the compiler.
std::unique_ptr<jit::Backend> make_backend();

}  // namespace weft::reference

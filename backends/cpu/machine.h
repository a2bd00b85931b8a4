#pragma once

#include <string>
#include <string_view>

#include "jit/target/machine.h"

namespace weft::cpu {

/// The machine that plans are made and threads are started for: the host, with the fields that WEFT_MACHINE,
/// and then WEFT_CORES and WEFT_VECTOR_BITS, set. Throws ValueError if one of those is wrong.
const jit::Machine& planned_machine();

/// A processor's record as WEFT_MACHINE takes it, such as "cores=2,vector_bytes=32,...".
std::string to_text(const jit::Machine& machine);
/// `machine` with the fields that such `text` names. Throws ValueError.
jit::Machine with_fields(jit::Machine machine, std::string_view text);

}  // namespace weft::cpu

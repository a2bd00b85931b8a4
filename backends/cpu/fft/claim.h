#pragma once

#include "backends/cpu/vector_unit.h"
#include "jit/target/offer.h"

namespace weft::cpu::fft {

/// A call for the Op::fft on offer, or nothing if generated code is to run it.
ir::Values claim(const jit::Offer& offer, VectorUnit unit);

}  // namespace weft::cpu::fft

#pragma once

#include "jit/target/offer.h"

namespace weft::cpu {

/// Takes an Op::argsort, and shares its rows among threads. A kernel may call it too.
ir::Values claim_argsort(const jit::Offer& offer);

}  // namespace weft::cpu

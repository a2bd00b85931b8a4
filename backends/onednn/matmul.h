#pragma once

#include "jit/target/target.h"

namespace weft::onednn {

/// Takes an Op::matmul of f32 where oneDNN, on weft's own threads, beats register tiles. It packs its right
/// operand piece by piece, which wins if that is large and new on every run, and few rows meet it.
ir::Values claim_matmul(const jit::Offer& offer, const jit::Machine& machine);

}  // namespace weft::onednn

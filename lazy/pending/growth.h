#pragma once

#include "lazy/pending/node.h"

// A loop that never reads must not pile up nodes or dead inputs, nor end in one huge compile. So some nodes
// evaluate by themselves, and users place no barriers. Neither rule depends on what else the process does
// with small tensors, so a steady loop gives the same few graphs again and again.
//
//  - A graph that has too many nodes is cut at its newest.
//  - The readers of large tensors wait in one queue. When that holds too many bytes the oldest leaves it, and
//    is evaluated if that frees memory.
namespace weft::lazy {

/// Sets the `growth` of a new node from its type and its operands. Returns whether limit_growth has work to
/// do.
bool measure_growth(Node& node);
/// Applies both rules for a new node. An error waits until somebody reads, unless it is a CompileError or a
/// CancelledError.
[[gnu::noinline]] void limit_growth(const NodePtr& node);

}  // namespace weft::lazy

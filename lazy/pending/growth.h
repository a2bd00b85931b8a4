#pragma once

#include "lazy/pending/node.h"

// A loop that never reads must not pile up nodes or dead inputs, nor end in one huge compile. So a pending
// graph that grows too far evaluates by itself, and users place no barriers.
namespace weft::lazy {

/// Sets the `depth` and `pinned` of a new node from its operands.
void measure_growth(Node& node);
/// Evaluates `node` if its graph is deep, or keeps much memory alive. Errors wait until somebody reads.
void limit_growth(const NodePtr& node);

}  // namespace weft::lazy

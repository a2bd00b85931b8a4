#pragma once

#include "lazy/pending/node.h"

// A loop that never reads must not pile up nodes or dead inputs, nor end in one huge compile. So a pending
// graph that grows too heavy evaluates by itself, and users place no barriers.
//
// A graph weighs 1 for each node, and 1 for every 128 KB that it alone keeps alive. Only a walk can weigh it,
// so a clock counts all weight as it is made: a graph weighs no more than the clock has run since it began.
namespace weft::lazy {

/// The weight from which a graph evaluates by itself. Most networks stay below it, and so stay one graph.
inline constexpr std::int64_t max_weight = 2048;

/// Advances the clock for a tensor that came into memory.
void count_stored(std::int64_t bytes);
/// Advances the clock for a new node, and sets its `since` from its operands. Returns how long ago that is.
std::int64_t count_pending(Node& node);
/// Evaluates `node`, which began `age` ago, if its graph is too heavy. Errors wait until somebody reads.
[[gnu::noinline]] void limit_growth(const NodePtr& node, std::int64_t age);

}  // namespace weft::lazy

#pragma once

#include "jit/lower/schedule/schedule.h"

namespace weft::jit {

/// An element that a later sweep will need, in the symbols of the sweep that asks the cache for it.
struct RowPrefetch {
  const Sweep* sweep;
  ir::Value value;
  ir::Index index;
};

/// A row in several sweeps would wait for memory in the cheap ones, and leave it idle in the dearest. So that
/// one fetches what the others touch next, if those tensors are too large for the inner caches.
std::vector<RowPrefetch> plan_row_prefetches(const ir::Graph& graph, const Group& group,
                                             const Schedule& schedule, const Machine& machine);

}  // namespace weft::jit

#pragma once

#include "ir/transforms/derivatives.h"

// Runs a graph that has no Op::call on a batch of items. A value is *mapped* if it has one more axis, in
// front, along which the items lie. Any other is *shared* by all items, and is computed once.
namespace weft::ir {

/// Which results of `graph` may differ from item to item, if the `mapped` parameters do.
Mask mapped_results(const Graph& graph, const Mask& mapped);

/// `graph` for so many `items`, with these parameters and results mapped. `results` includes mapped_results.
/// It is made of the same ops as any recorded graph, so it can be transformed again.
Graph map_over_items(const Graph& graph, const Mask& parameters, const Mask& results, const Size& items,
                     Guards& guards);

}  // namespace weft::ir

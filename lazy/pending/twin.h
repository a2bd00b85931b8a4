#pragma once

#include "ir/weak.h"
#include "lazy/pending/snapshot.h"
#include "lazy/record.h"

// A weak float may be asked for its twin (ir/weak.h) after it has been evaluated and has let go of its
// operands. So it keeps a *recipe*: the twin's ops, not yet recorded, which hold none of the weak values'
// memory. Most recipes are never used. One that has become a burden is evaluated, and so ends.
namespace weft::lazy {

/// The function that gives the twins of a call's weak floats.
struct TwinFunction {
  std::shared_ptr<const ir::Graph> graph;    ///< It has the symbols of the called function.
  std::vector<ir::WithTwins::Input> inputs;  ///< Its parameters, in terms of the call's operands.
};

/// The twin of `weak`, a weak float that needs no body. It is not weak, and is recorded only once.
Tensor twin_of(const Tensor& weak);
/// The arguments of a graph with those `inputs`, given those of the graph that it was made from.
Tensors with_twins(std::span<const Tensor> operands, std::span<const ir::WithTwins::Input> inputs);
/// Makes the new node `alias` weak if `source` is, whose elements it will have.
void inherit_weakness(Node& alias, const NodePtr& source);

/// Writes the recipe of a boundary that is about to be crossed, if it is weak.
void keep_recipe(Node& boundary);
/// A tape leaves its casts for the call to resolve. This gives twins to those that `snapshot` would evaluate
/// by themselves, and returns whether there were any.
bool resolve_casts(const Snapshot& snapshot);
/// Writes the recipes of the weak results of `snapshot`, which is about to be evaluated. Adds to `due` those
/// whose twins should be evaluated with them instead, and returns whether there are none.
bool keep_recipes(const Snapshot& snapshot, Nodes& due);

}  // namespace weft::lazy

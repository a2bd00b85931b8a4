#pragma once

#include "ir/transforms/modes.h"

namespace weft::ir::autodiff {

/// One mode. It makes (parameters..., seeds...) -> (results..., derivatives...), for the active parameters
/// and results of a graph.
using Derive = std::function<Graph(const Graph&, const Ports& active)>;

/// What `derive` gives, made right at repeated eigenvalues and singular values also where the factors go
/// further than RepeatedValues follows them. That adds a branch, which runs only if values do repeat.
Graph derive_at_ties(const Graph& graph, const Ports& active, const Derive& derive, Guards& guards);

}  // namespace weft::ir::autodiff

#pragma once

#include "ir/ports.h"
#include "ir/size/guards.h"

// Derivatives of graphs that have no Op::call. They are made of the same ops as any recorded graph, so they
// can be transformed again. `varying` marks the parameters to differentiate by, which are floating.
namespace weft::ir {

/// (parameters..., a tangent for each varying one...) -> (results..., a tangent for each...).
Graph forward_derivative(const Graph& graph, const Mask& varying, Guards& guards);

/// (parameters..., a cotangent for each `wanted` result...) -> (results..., one for each varying
/// parameter...).
Graph reverse_derivative(const Graph& graph, const Mask& varying, const Mask& wanted, Guards& guards);

}  // namespace weft::ir

#pragma once

#include "ir/graph.h"
#include "ir/size/guards.h"

// Graph-to-graph passes. Each keeps the parameters, the results and their meaning, and enters regions.
namespace weft::ir {

/// Infers every type afresh from the parameters' types, with each Op::call replaced by its function.
/// Afterwards every size is resolved, so an axis that broadcasts is the constant 1.
Graph inline_calls(const Graph& graph, Guards& guards);

/// Replaces each composite by primitives.
Graph expand_composites(const Graph& graph, Guards& guards);

/// Makes two real values of each complex one. A complex parameter or result becomes real, with a last axis
/// of 2, which is the same memory. So do the operands and results of an Op::external.
Graph split_complex(Graph graph, Guards& guards);

/// Applies rewrites that change no bit of any result, and merges equal nodes.
Graph simplify(const Graph& graph, Guards& guards);

/// Drops what no result depends on, down to single carries, leaves, outputs and captures.
Graph remove_dead_code(const Graph& graph);

/// Moves out of each loop what no step changes, unless it can fail, has a custom gradient or is small enough
/// for a code generator to hoist. A carry that passes through, also by way of a cond, becomes a capture.
/// Leaves dead code behind.
Graph hoist_invariants(const Graph& graph, Guards& guards);

/// Makes one update of an update of a slice that is put back, and updates of their parts alone of a `where`
/// between two tensors that differ only by small updates.
Graph narrow_updates(Graph graph, Guards& guards);

/// Leaves f16 and bf16 only in ops that move or convert elements, and in contractions, which a library may
/// take as they are. The others compute in f32 and round.
Graph widen_halves(const Graph& graph, Guards& guards);

/// Makes an Op::fma of each sum with a product that has no other use, so no value rounds in two ways.
Graph fuse_multiply_adds(const Graph& graph, Guards& guards);

}  // namespace weft::ir

#pragma once

#include "jit/cache/key.h"
#include "jit/target/backend.h"

namespace weft::jit {

/// Runs a graph and returns a buffer for each of its results, compiling only if no cached plan fits.
/// `recorded` builds the graph that `key` describes, with the sizes as the user recorded them: a size
/// that is symbolic there is compiled as a symbol. It is called only on a miss or a failure. An input that
/// was handed on is empty afterwards if the run began to write over it.
Buffers evaluate(Backend& backend, const GraphKey& key, FunctionRef<ir::Graph()> recorded,
                 std::span<Buffer> inputs);

/// Compiles `recorded` for its current sizes, and ties it to the buffers as Executable::bind does. No cache
/// can evict it, and its runs throw the user's errors.
std::unique_ptr<BoundRun> bind(Backend& backend, ir::Graph recorded, Buffers inputs, Buffers outputs);

/// What a first evaluate() of `recorded` would compile, as text; without a listing, the graph as traced.
/// It runs nothing, and touches neither the cache nor the counters.
std::string dump(Backend& backend, const ir::Graph& recorded, std::optional<Listing> listing);

}  // namespace weft::jit

#pragma once

#include <optional>

#include "ir/graph.h"
#include "jit/runtime/buffer.h"

// What the checks ask of the interpreter. backends/reference defines it. Graphs have constant sizes, and
// buffers are in host memory.
namespace weft::jit {

/// Where a NaN began.
struct NanSource {
  bool is_computed = false;  ///< An op made it. Otherwise it came with an input, or was written as a number.
  ir::Origin origin;         ///< Of the op that made it, or that first passed it on.
  std::string description;   ///< The element, the operands and the steps of the loops around the op.
};

/// The source of the earliest NaN that reaches a result, if one does. A computed one goes before any other.
std::optional<NanSource> find_nan_source(const ir::Graph& graph, std::span<const Buffer> inputs);

/// An element that a device got wrong.
struct Difference {
  std::size_t result = 0;
  std::string description;  ///< The element, and both values.
};

/// The first element of `computed` that is further from the graph's result than rounding explains.
std::optional<Difference> find_difference(const ir::Graph& graph, std::span<const Buffer> inputs,
                                          std::span<const Buffer> computed);

}  // namespace weft::jit

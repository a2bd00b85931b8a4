#pragma once

#include "ir/graph.h"

namespace weft::jit {

/// What a value is made from, element by element.
struct Spread {
  /// It broadcasts smaller values, as a mask of positions does. So any part of it can be made with few reads.
  bool is_spread = false;
  ir::Size source;  ///< The elements of the largest of those, or else its own.
};

/// That for each value of `graph`.
std::vector<Spread> spread_of(const ir::Graph& graph);

}  // namespace weft::jit

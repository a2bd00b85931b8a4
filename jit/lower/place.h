#pragma once

#include <functional>

#include "ir/graph.h"

namespace weft::jit {

/// Where a dense tensor lies: in a buffer of a plan, or in a memory of a kernel.
struct Place {
  int memory = -1;
  ir::Size offset{};  ///< In elements.
};

/// Gives the place of a stored value.
using PlaceOf = std::function<Place(ir::Value)>;

}  // namespace weft::jit

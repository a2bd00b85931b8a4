#pragma once

#include "jit/backend.h"
#include "jit/cache/variants.h"

namespace weft::jit {

/// The slots of a recorded graph, in the order that GraphKey gathers them.
std::vector<Slot> slots_of(const ir::Graph& recorded);
/// What the user would call one of them.
std::string name_slot(const ir::Graph& recorded, int slot);

/// `recorded` with `sizes` in its slots, typed afresh. Each of its operations knows its position.
Program specialize(const ir::Graph& recorded, std::span<const ir::Size> sizes);

/// The origin of the operation at `position` in `recorded`.
ir::Origin origin_at(const ir::Graph& recorded, int position);

}  // namespace weft::jit

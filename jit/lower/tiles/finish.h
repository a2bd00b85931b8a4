#pragma once

#include "jit/lower/expression.h"
#include "jit/lower/place.h"

namespace weft::jit {

/// Emits one element of each nest of `group`, from the `sum` of its first, which is a product. Stores those
/// that are in memory.
void finish_element(kernel::Builder& builder, const ir::Graph& graph, const Group& group,
                    const IndexBindings& bindings, const PlaceOf& place_of, kernel::Reg sum);

}  // namespace weft::jit

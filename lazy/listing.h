#pragma once

#include <weft/inspect.h>

#include "jit/target/backend.h"

namespace weft::lazy {

/// What a backend lists for `stage`; nothing for the graph as traced. Throws ValueError if it is no stage.
std::optional<jit::Listing> listing_of(Stage stage);

}  // namespace weft::lazy

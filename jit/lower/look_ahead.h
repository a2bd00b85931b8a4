#pragma once

#include "jit/kernel/builder.h"

namespace weft::jit {

/// Adds prefetches to `steps`, a serial loop inside `width` lanes that run along `item`. Such a loop walks
/// down a few columns of its arrays, and a processor foresees no jump of more than a few lines.
void look_ahead(const kernel::Builder& builder, kernel::Loop& steps, const ir::Symbol& item,
                std::int64_t width);

}  // namespace weft::jit

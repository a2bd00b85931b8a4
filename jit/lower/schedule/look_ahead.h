#pragma once

#include "jit/kernel/builder.h"
#include "jit/target/machine.h"

namespace weft::jit {

/// Asks the cache for the lines of `width` lanes that lie side by side from `first`. With `is_aligned` they
/// begin a line, or else the next lanes ask for the line in which they end.
kernel::Block prefetch_lanes(const kernel::Builder& builder, const Machine& machine,
                             const kernel::Prefetch& first, std::int64_t width, bool is_aligned);

/// Adds prefetches to `steps`, a serial loop inside `width` lanes that run along `item`. Such a loop walks
/// down a few columns of its arrays, and a processor foresees no jump of more than a few lines.
void look_ahead(const kernel::Builder& builder, const Machine& machine, kernel::Loop& steps,
                const ir::Symbol& item, std::int64_t width);

}  // namespace weft::jit

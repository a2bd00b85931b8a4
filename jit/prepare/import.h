#pragma once

#include "ir/builder.h"

namespace weft::jit {

/// Rebuilds in `region` the views and the source that make `value`, a value of `outer`, so that a counter or
/// a transposed sequence is never stored. Whatever they start from becomes a parameter, and joins `operands`.
ir::Value import_views(const ir::Graph& outer, ir::Value value, ir::Builder& region, ir::Values& operands);

}  // namespace weft::jit

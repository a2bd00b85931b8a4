#pragma once

#include "ir/builder.h"
#include "jit/target.h"

namespace weft::jit {

/// How many rows of a matmul meet one matrix of `right`. A batch axis that only `left` has adds to them.
ir::Size rows_per_right_matrix(const ir::Type& left, const ir::Type& right);

/// matmul(left, right) as an Op::pack of `right`, with `keep` for its attribute, and an Op::tiled_matmul
/// whose register tile suits the sizes.
ir::Value tile_matmul(ir::Builder& builder, ir::Value left, ir::Value right, bool keep, const Limits& limits);

}  // namespace weft::jit

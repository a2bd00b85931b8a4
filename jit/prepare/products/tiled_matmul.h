#pragma once

#include <optional>

#include "ir/builder.h"
#include "jit/target/target.h"

namespace weft::jit {

/// How many rows of a matmul meet one matrix of `right`. A batch axis that only `left` has adds to them.
ir::Size rows_per_right_matrix(const ir::Type& left, const ir::Type& right);

/// The length of the blocks that tile_matmul cuts the depth into, if the results are too few to share.
std::optional<std::int64_t> depth_block(const ir::Type& left, const ir::Type& right, const Machine& machine);

/// How often the right operand of a matmul is packed.
enum class Packing : std::uint8_t {
  each_run,
  before_loop,  ///< Or only once, if it comes from an input.
  once,         ///< In a form that suits any number of rows, so that all plans share one copy.
};

/// matmul(left, right) as an Op::pack of `right` and an Op::tiled_matmul whose register tile suits the sizes.
ir::Value tile_matmul(ir::Builder& builder, ir::Value left, ir::Value right, Packing packing,
                      const Machine& machine);

}  // namespace weft::jit

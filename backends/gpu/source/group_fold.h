#pragma once

#include "backends/gpu/source/functions.h"
#include "backends/gpu/source/source_text.h"
#include "ir/op.h"

namespace weft::gpu {

/// The partial results of a reduction, which each thread of a group holds in an array of its own.
struct ThreadTotals {
  std::string array;
  int length;  ///< A power of two.
  ir::Op combine;
  DType dtype;
};

/// Writes the code that combines the totals of all `threads`, and gives an expression that has the result in
/// every one of them. All must reach it, since it has barriers.
std::string fold_across_group(SourceText& text, Functions& functions, const ThreadTotals& totals,
                              int threads);

}  // namespace weft::gpu

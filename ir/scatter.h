#pragma once

#include "ir/graph.h"

namespace weft::ir {

/// How an update meets the element that it reaches. Only Op::scatter_reduce takes `mean`.
enum class Combine : std::uint8_t { overwrite, sum, prod, max, min, mean };

/// The attributes of an Op::scatter or an Op::scatter_reduce.
struct ScatterLayout {
  int axis = 0;
  Combine combine = Combine::overwrite;
  bool include_self = true;  ///< Always true of an Op::scatter.
  bool any_order = false;    ///< The updates of an element may be combined in another order on each run.
  bool sorted = false;       ///< The index ascends along the axis. Only the planner sets it.

  /// Reads them from either op.
  static ScatterLayout of(const Operation& scatter);
  /// The operation `op` with this layout.
  [[nodiscard]] Operation operation(Op op) const;
};

/// An element that takes more terms of f32 is carried in f64.
inline constexpr std::int64_t longest_scattered_f32_sum = 32;
/// Whether an Op::scatter with `length` updates along its axis may add more f32 terms to an element than
/// that.
bool is_long_sum(Combine combine, DType dtype, const Size& length);

/// "overwrite", "sum" and so on.
std::string_view name_of(Combine combine);
/// The elementwise op that folds an update in, which for a mean is add. Not for `overwrite`.
Op folding_op(Combine combine);

}  // namespace weft::ir

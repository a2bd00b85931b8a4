#pragma once

#include "ir/expr.h"

// A mask is a bool for each element of a value, which says whether it is live. It has the value's rank, and
// length 1 along each axis that it does not vary along. An empty mask is true everywhere, and costs nothing.
namespace weft::ir::autodiff {

/// A value in a derivative.
struct Tracked {
  Expr value;
  bool linear = false;  ///< Whether it depends on the seeds.
  Expr live{};          ///< The mask of a linear one, which is 0 wherever that is false.
  bool fixed = false;   ///< Whether it is a view or a cast of an input, or of what a loop captures.
};
/// A list of them.
using TrackedValues = std::vector<Tracked>;

/// `x` in a place where only a linear value can be. If it is none, no seed reaches it, and it is all dead.
Tracked as_linear(const Tracked& x);
/// `value` with 0 where `live` is false.
Tracked masked(Expr value, Expr live);

/// `truth` in every element of `shape`.
Expr flags(Builder& builder, bool truth, const Shape& shape);
/// The mask of `x` as a value of `shape`, also if it is empty.
Expr mask_of(const Tracked& x, const Shape& shape);
/// Whether `mask` may differ along `axis`.
inline bool varies(Expr mask, int axis) { return mask && mask.extent(axis) != 1; }
/// `mask` for a value that is broadcast to `rank` axes.
inline Expr aligned(Expr mask, int rank) { return mask ? with_rank(mask, rank) : mask; }

Expr both(Expr a, Expr b);    ///< The intersection of two masks.
Expr either(Expr a, Expr b);  ///< Their union.
/// The mask that says whether `count` is positive.
Expr has_any(Builder& builder, const Size& count, int rank);
/// Whether `mask` is true anywhere along `axes`, which stay with length 1.
Expr any_along(Expr mask, const AxisList& axes);
/// The mask of the sum of `x` along `axes`, which stay with length 1. A sum of nothing is dead.
Expr any_live(const Tracked& x, const AxisList& axes);

/// The mask of what a view or a reduction makes of `x`.
Expr moved_mask(const Operation& operation, const Tracked& x, const Shape& result);
/// Adds a node without regions that is linear in its linear operands.
Tracked add_linear(const Operation& operation, TrackedValues operands);
/// Its part for matmul, conv and the solves.
Tracked add_product(const Operation& operation, const TrackedValues& operands);
/// Adds the nodes of a rule that is not linear. An element of a result is dead if all that it depends on are.
TrackedValues add_nonlinear_rule(Builder& builder, const Graph& rule, const TrackedValues& arguments);

}  // namespace weft::ir::autodiff

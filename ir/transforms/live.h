#pragma once

#include "ir/expr.h"

// A derivative, of either mode, is a linear function of its seeds: the tangents or cotangents that it takes.
// What a function drops becomes a zero there that no seed reaches, such as an arm of `where`, the padding
// around a slice, or a carry before its first step. Those elements are *dead*, and the others *live*,
// whatever their value. A dead element must stay 0, also when it is multiplied by an infinity or a NaN.
namespace weft::ir::autodiff {

/// `derivative` with every dead element kept at 0. Its last `seeds` parameters are the seeds, and its last
/// `linear_results` results depend on them. Leaves dead code behind.
Graph keep_dropped_zero(const Graph& derivative, std::size_t seeds, std::size_t linear_results,
                        Guards& guards);

/// Adds a user's `rule` to a derivative. Its first `cotangents` arguments depend on the seeds. If it has an
/// effect or is not linear in those, it becomes an Op::call, which keep_dropped_zero takes apart.
Exprs add_rule(Builder& builder, const std::shared_ptr<const Graph>& rule, const Exprs& arguments,
               std::size_t cotangents);
/// Whether a rule is sure not to be linear in its first `seeds` parameters. Only elementwise ops and
/// reductions are looked into.
bool is_plainly_nonlinear(const Graph& rule, std::size_t seeds);

}  // namespace weft::ir::autodiff

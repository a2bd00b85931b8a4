#pragma once

#include <optional>

#include "ir/builder.h"

// The longer formulas of expand_composites. Each adds primitives to `builder` and returns the result.
namespace weft::ir {

/// solve, solve_triangular, det, slogdet or cholesky, on operands of f32 or f64. A determinant is f64.
Value expand_factorisation(Builder& builder, const Operation& operation, const Values& operands);

/// Op::attention on f32 or f64.
Value expand_attention(Builder& builder, const Operation& attention, const Values& operands);
/// What it multiplies its values by.
Value attention_weights(Builder& builder, const Operation& attention, const Values& operands);
/// Bools with at least two axes that broadcast to those weights, true where a query attends to a key. Nothing
/// if each attends to all.
std::optional<Value> attended_pairs(Builder& builder, const Operation& attention, const Values& operands);

/// Op::threefry, as elementwise ops on 32-bit words.
Value expand_threefry(Builder& builder, Value key, Value counter);

/// Op::scatter_reduce as primitive scatters, or an Op::scatter as it is. Either way, the index loses any
/// broadcast, which shows later passes that whole rows move together.
Value expand_scatter(Builder& builder, const Operation& operation, const Values& operands);

}  // namespace weft::ir

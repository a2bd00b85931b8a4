#pragma once

#include "ir/expr.h"

// The longer formulas of expand_composites. Each adds primitives and returns the result.
namespace weft::ir::formula {

/// Op::attention on f32 or f64.
Expr expand_attention(const Operation& attention, const Exprs& operands);
/// What it multiplies its values by.
Expr attention_weights(const Operation& attention, const Exprs& operands);
/// Bools with at least two axes that broadcast to those weights, true where a query attends to a key. Empty
/// if each attends to all.
Expr attended_pairs(const Operation& attention, const Exprs& operands);

/// Op::fft. A short constant length is straight-line code.
Expr expand_fft(const Operation& operation, Expr x);

/// Op::threefry, as elementwise ops on 32-bit words.
Expr expand_threefry(Expr key, Expr counter);

/// Op::scatter_reduce as primitive scatters, or an Op::scatter as it is. Either way, the index loses any
/// broadcast, which shows later passes that whole rows move together.
Expr expand_scatter(const Operation& operation, const Exprs& operands);

}  // namespace weft::ir::formula

#pragma once

#include "ir/axes.h"
#include "ir/expr.h"

// A special function is a pointwise composite. Its attributes count, for each operand, how often it is
// differentiated by that one. So a tangent is the same op with one more, to any order, and the formula is
// free to hold a loop that reverse mode could not go through.
namespace weft::ir {

/// Whether `op` is one.
inline bool is_special(Op op) { return takes(op, Attr::by_x); }

/// The function itself.
inline Operation make_special(Op op) {
  return {.op = op, .ints = std::vector<std::int64_t>(info(op).operands)};
}

/// Its derivative by one operand.
inline Operation differentiated(Operation function, std::size_t operand) {
  ++function.ints[operand];
  return function;
}

/// Throws a LimitError if `function` is differentiated too often. The code of most doubles with each order.
void check_order(const Operation& function);

/// The primitives that compute it, on f32 or f64.
formula::Expr expand_special(const Operation& function, const formula::Exprs& operands);

}  // namespace weft::ir

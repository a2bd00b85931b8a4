#pragma once

#include "ir/expr.h"

// Complex ops as formulas over real ones, for split_complex.
namespace weft::ir::formula {

/// A complex value as two real ones. A real value has no `im`.
struct Parts {
  Expr re;
  Expr im{};
};

/// The parts of a value that lies in `pairs`, whose last axis has length 2.
Parts parts_of(Expr pairs);
/// The value of which `z` is parts_of, if there is one. It then lies interleaved in memory already.
Expr pairs_behind(Parts z);
/// The concatenation of the parts of `z` along a new last axis.
Expr side_by_side(Parts z);
/// The same, unless pairs_behind finds it.
Expr pairs_of(Parts z);
/// Whether `part` is a constant 0, as the imaginary part of a converted real value is.
bool is_zero_part(Expr part);

/// The product.
inline Parts operator*(Parts a, Parts b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

/// An elementwise op on complex operands, other than a cast or a where. Its parts may still need a broadcast.
Parts complex_function(Op op, Parts a, Parts b);

/// A matmul or a conv.
Parts complex_contraction(const Operation& operation, Parts a, Parts b);
/// An Op::reduce_prod.
Parts complex_product(Parts z, const AxisList& axes);
/// An Op::scatter that multiplies.
Parts complex_scattered_product(int axis, Parts self, Expr index, Parts updates);

}  // namespace weft::ir::formula

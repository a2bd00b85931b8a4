#pragma once

#include "ir/expr.h"

// Products of f64 whose partial results neither overflow nor underflow. Scaling is by powers of two, so they
// round as plain products do.
namespace weft::ir::formula {

/// The number mantissa * wide_base ^ exponent. Both are f64, or the mantissa c128, and the product of two
/// mantissas is in range.
struct Wide {
  Expr mantissa;
  Expr exponent;
};

/// What an exponent of 1 stands for.
inline constexpr double wide_base = 0x1p600;

/// A form of 1 whose mantissa brings `magnitude` into the range of a mantissa.
Wide wide_unit_for(Expr magnitude);
/// The f64 or c128 `x`.
Wide to_wide(Expr x);
/// a * b.
Wide wide_product(Wide a, Wide b);
/// The nearest number of the mantissa's type.
Expr from_wide(Wide x);

}  // namespace weft::ir::formula

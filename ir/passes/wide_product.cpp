#include "ir/passes/wide_product.h"

namespace weft::ir::formula {

// Every magnitude lands between 2^-474 and 2^424. A zero stays unscaled, as its tangent need not be small.
Wide wide_unit_for(Expr magnitude) {
  const Expr is_large = less(0x1p300, magnitude);
  const Expr is_small = less(magnitude, 0x1p-300) & less(0, magnitude);
  const auto choose = [&](double large, double small, double otherwise) {
    return where(is_large, large, where(is_small, small, magnitude.filled(otherwise)));
  };
  return {choose(1 / wide_base, wide_base, 1), choose(1, -1, 0)};
}

Wide to_wide(Expr x) {
  const Wide unit = wide_unit_for(abs(x));
  return {x * cast(unit.mantissa, x.dtype()), unit.exponent};
}

Wide wide_product(Wide a, Wide b) {
  const Wide product = to_wide(a.mantissa * b.mantissa);
  return {product.mantissa, a.exponent + b.exponent + product.exponent};
}

Expr from_wide(Wide x) {
  constexpr int steps_out_of_range = 3;
  const Expr step = where(less(x.exponent, 0), 1 / wide_base, x.exponent.filled(wide_base));
  const Expr steps = abs(x.exponent);
  Expr result = x.mantissa;
  for (int done = 0; done < steps_out_of_range; ++done)
    result = result * cast(where(less(done, steps), step, 1), result.dtype());
  return result;
}

}  // namespace weft::ir::formula

#include "ir/passes/wide_product.h"

#include "ir/passes/formula.h"

namespace weft::ir {

// Every magnitude lands between 2^-474 and 2^424. A zero stays unscaled, as its tangent need not be small.
Wide wide_unit_for(Builder& builder, Value magnitude) {
  Formula f(builder, f64);
  const Value is_large = f.op(Op::less, f.number(0x1p300), magnitude);
  const Value is_small = f.op(Op::bit_and, f.op(Op::less, magnitude, f.number(0x1p-300)),
                              f.op(Op::less, f.number(0), magnitude));
  const auto choose = [&](double large, double small, double otherwise) {
    return f.op(Op::where, is_large, f.number(large),
                f.op(Op::where, is_small, f.number(small), f.number(otherwise)));
  };
  return {choose(1 / wide_base, wide_base, 1), choose(1, -1, 0)};
}

Wide to_wide(Builder& builder, Value x) {
  const Wide unit = wide_unit_for(builder, builder.apply(Op::abs, {x}));
  return {builder.apply(Op::mul, {x, unit.mantissa}), unit.exponent};
}

Wide wide_product(Builder& builder, Wide a, Wide b) {
  const Wide product = to_wide(builder, builder.apply(Op::mul, {a.mantissa, b.mantissa}));
  const Value exponents = builder.apply(Op::add, {a.exponent, b.exponent});
  return {product.mantissa, builder.apply(Op::add, {exponents, product.exponent})};
}

Value from_wide(Builder& builder, Wide x) {
  constexpr int steps_out_of_range = 3;
  Formula f(builder, f64);
  const Value step =
      f.op(Op::where, f.op(Op::less, x.exponent, f.number(0)), f.number(1 / wide_base), f.number(wide_base));
  const Value steps = f.op(Op::abs, x.exponent);
  Value result = x.mantissa;
  for (int done = 0; done < steps_out_of_range; ++done)
    result = f.op(Op::mul, result, f.op(Op::where, f.op(Op::less, f.number(done), steps), step, f.number(1)));
  return result;
}

}  // namespace weft::ir

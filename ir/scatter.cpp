#include "ir/scatter.h"

#include <array>

#include "ir/diagnostics.h"
#include "ir/index.h"

namespace weft::ir {

ScatterLayout ScatterLayout::of(const Operation& scatter) {
  return {scatter.axis(), static_cast<Combine>(scatter.ints[1]), scatter.ints[2] != 0, scatter.ints[3] != 0,
          scatter.ints.size() > 4};
}

Operation ScatterLayout::operation(Op op) const {
  Operation scatter{
      .op = op, .ints = {axis, static_cast<std::int64_t>(combine), include_self ? 1 : 0, any_order ? 1 : 0}};
  if (sorted) scatter.ints.push_back(1);
  return scatter;
}

Values on_one_axis(Builder& builder, const Operation& scatter, const Values& operands) {
  const IndexedAxes axes(scatter, operands.size());
  if (axes.count == 1) return operands;
  const Shape self = builder.type(operands.front()).shape;
  Value flat = builder.constant(0, i64);
  for (int i = 0; i < axes.count; ++i) {
    Shape column(self.size(), 1);
    const Size extent = column[axes.first + i] = self[axes.first + i];
    // A gather from 0, 1, 2... leaves only its check in a kernel.
    const Value all =
        builder.reshape(builder.apply({.op = Op::iota, .dtype = i64, .sizes = {extent}}, {}), column);
    const Value checked =
        builder.apply({.op = Op::gather, .ints = {axes.first + i, 0}}, {all, operands[1 + i]});
    const Value radix = builder.apply({.op = Op::full, .dtype = i64, .sizes = {extent}}, {});
    flat = builder.apply(Op::add, {builder.apply(Op::mul, {flat, radix}), checked});
  }
  const Shape each = axes.spliced(builder.type(flat).shape, builder.type(operands.back()).shape);
  Values merged{operands.front(), builder.apply({.op = Op::broadcast_to, .sizes = each}, {flat}),
                operands.back()};
  for (Value& operand : merged) {
    Shape shape = builder.type(operand).shape;
    shape[axes.first] = product(std::span(shape).subspan(axes.first, axes.count));
    shape.erase(shape.begin() + axes.first + 1, shape.begin() + axes.first + axes.count);
    operand = builder.reshape(operand, std::move(shape));
  }
  return merged;
}

bool is_long_sum(Combine combine, DType dtype, const Size& length) {
  return combine == Combine::sum && dtype == f32 && !provably_at_most(length, longest_scattered_f32_sum);
}

std::string_view name_of(Combine combine) {
  static constexpr std::array names{"overwrite", "sum", "prod", "max", "min", "mean"};
  return names[static_cast<std::size_t>(combine)];
}

Op folding_op(Combine combine) {
  switch (combine) {
    case Combine::sum:
    case Combine::mean:
      return Op::add;
    case Combine::prod:
      return Op::mul;
    case Combine::max:
      return Op::maximum;
    case Combine::min:
      return Op::minimum;
    default:
      internal_error("an overwrite folds nothing");
  }
}

}  // namespace weft::ir

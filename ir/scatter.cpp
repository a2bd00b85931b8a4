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

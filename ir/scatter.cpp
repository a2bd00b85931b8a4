#include "ir/scatter.h"

#include <array>

#include "ir/diagnostics.h"

namespace weft::ir {

ScatterLayout ScatterLayout::of(const Operation& scatter) {
  return {scatter.axis(), static_cast<Combine>(scatter.combine()), scatter.include_self(),
          scatter.any_order(), scatter.sorted()};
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
  return spellings(Attr::combine)[static_cast<std::size_t>(combine)];
}

Op folding_op(Combine combine) {
  ensure(combine != Combine::overwrite, "an overwrite folds nothing");
  constexpr std::array folds{Op::copy, Op::add, Op::mul, Op::maximum, Op::minimum, Op::add};
  return folds[static_cast<std::size_t>(combine)];
}

}  // namespace weft::ir

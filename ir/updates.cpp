#include "ir/updates.h"

#include "ir/expr.h"

namespace weft::ir {

bool is_updated_by_selects(const Type& type) { return provably_at_most(type.elements(), 64); }

double written_share(const Graph& graph, const Node& update) {
  const Shape& whole = graph.type(update.result()).shape;
  const Shape& part = graph.type(update.operands.back()).shape;
  // Only an arm for long lengths knows that.
  const auto outnumbers = [&](const Size& updates, const Size& positions) {
    return update.op() != Op::update_slice && positions.is_constant() &&
           nominal(updates) > std::max<double>(usual_extent, nominal(positions));
  };
  double share = 1;
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    if (whole[axis].is_constant() && part[axis].is_constant()) {
      share *= static_cast<double>(part[axis].constant()) /
               static_cast<double>(std::max<std::int64_t>(whole[axis].constant(), 1));
    } else if (degree(whole[axis] - part[axis]) > 0 && !outnumbers(part[axis], whole[axis])) {
      return 0;
    }
  }
  return share;
}

Value read_written_part(Builder& builder, const Node& update, Value whole) {
  const Shape part = builder.type(update.operands.back()).shape;
  const int axis = update.operation.axis();
  if (update.op() != Op::update_slice)
    return formula::reached_by({builder, whole}, axis, {builder, update.operands[1]}, part).value();
  Values operands(update.operands.begin(), update.operands.end() - 1);
  operands.front() = whole;
  const auto lengths = part.begin() + axis;
  return builder.apply(
      {.op = Op::dynamic_slice, .ints = {axis}, .sizes = {lengths, lengths + std::ssize(operands) - 1}},
      operands);
}

}  // namespace weft::ir

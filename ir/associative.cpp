#include "ir/associative.h"

#include <numeric>

namespace weft::ir {

AssociativeLayout AssociativeLayout::of(const Operation& scan) {
  return {{scan.leaf_axes().begin(), scan.leaf_axes().end()}, scan.reverse()};
}

Operation AssociativeLayout::operation(Graph combine) const {
  Operation scan{.op = Op::associative_scan,
                 .ints = {reverse ? 1 : 0},
                 .regions = {std::make_shared<const Graph>(std::move(combine))}};
  scan.ints.insert(scan.ints.end(), axes.begin(), axes.end());
  return scan;
}

Type slice_type(Type type, int axis) {
  type.shape.erase(type.shape.begin() + axis);
  return type;
}

std::vector<std::int64_t> order_moving(std::int64_t rank, int from, int to) {
  std::vector<std::int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return order;
}

}  // namespace weft::ir

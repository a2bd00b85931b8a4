#pragma once

#include "ir/graph.h"

namespace weft::ir {

/// The `ints` of an Op::associative_scan, by name.
struct AssociativeLayout {
  std::vector<int> axes;  ///< For each leaf, the axis that is scanned.
  bool reverse = false;

  /// Reads them from an associative_scan.
  static AssociativeLayout of(const Operation& scan);
  /// The associative_scan by `combine` with this layout.
  [[nodiscard]] Operation operation(Graph combine) const;
};

/// `type` without `axis`.
Type slice_type(Type type, int axis);

/// The `ints` of the Op::transpose that moves one of `rank` axes and keeps the others in order.
std::vector<std::int64_t> order_moving(std::int64_t rank, int from, int to);

}  // namespace weft::ir

#pragma once

#include "ir/axis_classes.h"
#include "jit/target/target.h"

namespace weft::jit {

/// How a loop is cut along its independent axes.
struct Batch {
  /// One of those axes.
  struct Axis {
    int axis_class;
    ir::Size extent;
    std::int64_t block = 1;
  };
  std::vector<Axis> axes;
  int lanes = 1;       ///< See ir::MapLayout.
  int interleave = 1;  ///< See ir::MapLayout.
};

/// The cut that suits `graph`, whose only node is a loop, or nothing if it runs as well whole. The axes are
/// those of its largest result. In some sequence or output, the elements of a step lie in pieces as short as
/// `piece`, which is infinite if each step lies together.
std::optional<Batch> choose_batch(const ir::Graph& graph, const ir::AxisClasses& classes, double piece,
                                  const Machine& machine);

}  // namespace weft::jit

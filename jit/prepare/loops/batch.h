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

/// Where the steps of a loop lie in its sequences and outputs.
enum class StepAxis : std::uint8_t {
  outermost,  ///< One step's items are near each other.
  inner,      ///< One item's steps are, so each item is a stream of its own.
};

/// The cut that suits `graph`, whose only node is a loop, or nothing if it runs as well whole. The axes are
/// those of its largest result.
std::optional<Batch> choose_batch(const ir::Graph& graph, const ir::AxisClasses& classes, StepAxis steps,
                                  const Machine& machine);

}  // namespace weft::jit

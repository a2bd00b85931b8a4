#pragma once

#include <map>

#include "jit/prepare/loops/sliced_step.h"

namespace weft::jit {

/// An associative_scan, with the ops before and after it that can go slice by slice, as the steps of a scan.
/// Its values are those of the graph that holds the node.
struct FusedScan {
  std::vector<Sequence> inputs;  ///< Each is defined before the node, as the captures are.
  ir::Values captures;           ///< Those of the combine come first.
  std::vector<Sequence> outputs;
  ir::Values absorbed;  ///< The results of the ops after it, the outputs among them.
  /// The outputs are flips. The scan gives them by going the other way through flipped inputs.
  bool flipped = false;

  /// (totals..., slices of the inputs..., captures...) -> (totals..., slices of the outputs...).
  ir::Graph next_step;
  /// The same for a loop that starts without totals. One more slice, an i64, comes before those of the
  /// inputs. Where that is 0, the step ignores the totals that it is given.
  ir::Graph opening_step;
  bool opens_alone = false;  ///< The opening step has no combine, and so serves only where that slice is 0.
};

/// Fuses `scan`, a node of `graph`, with its neighbours, but not with the values in `taken`. `combine` stands
/// for its region.
FusedScan fuse_scan(const ir::Graph& graph, const ir::Node& scan, const ir::Graph& combine,
                    const std::map<ir::Value, ir::Value>& taken, ir::Guards& guards);

}  // namespace weft::jit

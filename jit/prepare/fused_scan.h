#pragma once

#include <map>

#include "ir/builder.h"

namespace weft::jit {

/// An associative_scan, with the ops before and after it that can go slice by slice, as the steps of a scan.
/// Its values are those of the graph that holds the node.
struct FusedScan {
  /// A value, and its axis that the steps go along.
  struct Sequence {
    ir::Value value;
    int axis;
    friend auto operator<=>(const Sequence&, const Sequence&) = default;
  };
  std::vector<Sequence> inputs;  ///< Each is defined before the node, as the captures are.
  ir::Values captures;           ///< Those of the combine come first.
  std::vector<Sequence> outputs;
  ir::Values absorbed;  ///< The results of the ops after it, the outputs among them.
  /// The outputs are flips. The scan gives them by going the other way through flipped inputs.
  bool flipped = false;

  /// (totals..., slices of the inputs..., captures...) -> (totals..., slices of the outputs...).
  ir::Graph next_step;
  ir::Graph first_step;  ///< The same, but it reads no total.
};

/// Fuses `scan`, a node of `graph`, with its neighbours, but not with the values in `taken`. `combine` stands
/// for its region.
FusedScan fuse_scan(const ir::Graph& graph, const ir::Node& scan, const ir::Graph& combine,
                    const std::map<ir::Value, ir::Value>& taken, ir::Guards& guards);

}  // namespace weft::jit

#pragma once

#include "ir/ports.h"
#include "ir/transforms/derivatives.h"

// A value is active if it varies with what is differentiated by, and a wanted result varies with it. Only
// active values get derivatives, so a loop carries none that is always zero or never used.
namespace weft::ir::autodiff {

/// The active values of one graph.
class Activity {
 public:
  /// `varying` has a flag for each parameter, and `wanted` for each result.
  Activity(const Graph& graph, const Mask& varying, const Mask& wanted);

  /// Whether any result of `node` is active.
  [[nodiscard]] bool is_active(const Node& node) const;
  /// Those of `node`.
  [[nodiscard]] Ports ports(const Node& node);

 private:
  RegionAnswers varied_in_;
  RegionAnswers useful_in_;
  Mask varied_;
  Mask useful_;
};

/// Whether the results of `operation` are what its regions give.
inline bool runs_regions(const Operation& operation) {
  return !operation.regions.empty() && !holds_rule(operation.op);
}

}  // namespace weft::ir::autodiff

#pragma once

#include "ir/axes.h"
#include "ir/builder.h"

// Computing a part of a value from parts of its operands, along the axes that its op does not mix.
namespace weft::jit {

/// Evenly spaced positions along an axis.
struct Part {
  ir::Size start;
  ir::Size length;
  std::int64_t step = 1;
};

/// Block `number` of `extent`, where all but the last have `length`.
Part block_of(const ir::Size& extent, const ir::Size& length, const ir::Size& number);

/// An axis of a value, and the part of it that is wanted, by its place in a list that the pass keeps.
struct Cut {
  int axis;
  int part;
  friend auto operator<=>(const Cut&, const Cut&) = default;
};
/// At most one for each axis.
using Cuts = std::vector<Cut>;

/// How the cuts of a node's result pass to its operands.
class CutPaths {
 public:
  /// None pass through a node with regions.
  CutPaths(const ir::Graph& graph, const ir::Node& node);

  /// Those of `cuts` for which the node can compute just that part.
  [[nodiscard]] Cuts passable(const Cuts& cuts) const;
  /// What those ask of one operand.
  [[nodiscard]] Cuts of_operand(int operand, const Cuts& cuts) const;

 private:
  std::vector<ir::AxisLink> links_;
  bool makes_axes_;  // An axis that comes from no operand can be cut too.
};

/// The view of `value` that `cuts` leave.
ir::Value slice_by(ir::Builder& builder, ir::Value value, const Cuts& cuts, std::span<const Part> parts);

/// The part of a one-result operation that passable `cuts` leave, from the matching parts of its operands.
ir::Value apply_to_parts(ir::Builder& builder, ir::Operation operation, ir::Values operands, const Cuts& cuts,
                         std::span<const Part> parts);

}  // namespace weft::jit

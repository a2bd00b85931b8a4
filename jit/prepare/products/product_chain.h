#pragma once

#include <map>

#include "jit/prepare/cuts.h"

namespace weft::jit {

/// One or two tiled matmuls with the ops around them, which can all run on any block of the same axes. Only
/// the last value has a reader outside.
struct ProductChain {
  ir::Value last;
  /// How each value is cut. A cut's part is the axis of `last` that it runs along.
  std::map<ir::Value, Cuts> values;
  /// How many positions the cut axes have together.
  ir::Size rows;
  /// The axes of `last` along which a right operand changes. The other cut axes are rows.
  std::vector<int> matrix_axes{};
  /// In elements, with symbols taken as large: the longest row that would otherwise be stored.
  double widest_row = 0;
  /// Whether the right operands of one block stay in the L2 cache until the next.
  bool matrices_stay_cached = false;
};

/// What is known of one graph for finding its chains.
class ProductChains {
 public:
  /// `graph` must outlive the object.
  explicit ProductChains(const ir::Graph& graph);

  /// Those in which a value is far larger than all that they read. No two share a value.
  [[nodiscard]] std::vector<ProductChain> worth_blocking() const;
  /// Whether `value` is cheaply spread out from smaller ones, as a mask is, so that each block can make its
  /// own part.
  [[nodiscard]] bool is_spread(ir::Value value) const { return is_spread_[value.id]; }

 private:
  [[nodiscard]] ProductChain grow_from(ir::Value last, int cut_axes) const;
  [[nodiscard]] bool weigh(ProductChain& chain) const;
  [[nodiscard]] double elements(ir::Value value) const;

  const ir::Graph& graph_;
  std::vector<int> uses_;
  std::vector<CutPaths> paths_;  // By node.
  std::vector<bool> is_spread_;
  std::vector<int> distances_;  // For each value, how few ops lie between it and a tiled matmul before it.
};

}  // namespace weft::jit

#pragma once

#include "jit/fusion/fusion.h"

namespace weft::jit {

/// A stored value seen through views.
struct StridedView {
  ir::Value stored;
  ir::Size offset;
  std::vector<ir::Size> strides;  ///< In elements; 0 on an axis of size 1.
};

/// `value` as it lies once stored.
StridedView dense_view(const ir::Graph& graph, ir::Value value);

/// How the node of a ControlOp reads `operand`. That is dense, unless it is a library call that
/// External::reads_views, which looks through as many views as leave rows or columns contiguous.
StridedView operand_view(const ir::Graph& graph, const ir::Node& node, ir::Value operand);

/// The value that unit-step slices cut `value` out of, and the index there of its first element.
Element through_slices(const ir::Graph& graph, ir::Value value);

/// The read of `value` at `index`, through as many of its views as keep a constant stride along `axis`.
Element read_along(const ir::Graph& graph, ir::Value value, ir::Index index, const ir::Symbol& axis);

}  // namespace weft::jit

#pragma once

#include "jit/fusion/fusion.h"

namespace weft::jit {

/// `value` as it lies once stored.
StridedView dense_view(const ir::Graph& graph, ir::Value value);

/// How a BLAS can read the matrices of `value` in place: through as many of its views as leave rows or
/// columns contiguous, and at worst as `value` itself.
StridedView matrix_view(const ir::Graph& graph, ir::Value value);

/// The read of `value` at `index`, through as many of its views as keep a constant stride along `axis`.
Element read_along(const ir::Graph& graph, ir::Value value, ir::Index index, const ir::Symbol& axis);

}  // namespace weft::jit

#pragma once

#include "ir/graph.h"

// views.cpp states each view: its shape, and its map of indices (viewed_index).
namespace weft::ir {

/// The view of `length` elements along `axis`, from `start` on.
Operation make_slice(int axis, const Size& start, const Size& length, std::int64_t step = 1);
/// The view that shows `axis` back to front.
Operation make_reversal(int axis);
/// Whether `node` is that view.
bool is_reversal(const Node& node, int axis);

}  // namespace weft::ir

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lazy/record.h"

// Checks of the user's axes and sizes. Those on sizes go through guards(), so that under jit a call which
// would fail traces again and does.
namespace weft::lazy {

/// Axes counted from 0, as an Operation holds them.
using AxisList = std::vector<std::int64_t>;

/// `axes` counted from 0, in the order given. One that is missing or named twice is a ShapeError.
AxisList normalize_axes(const Axes& axes, int rank);
/// 0, 1, ... below `rank`.
AxisList all_axes(int rank);
/// The axes below `rank` that are not among `axes`, ascending.
AxisList other_axes(const AxisList& axes, int rank);

/// Throws a ShapeError unless `x` has `least` axes or more.
void require_rank(const Tensor& x, int least);
/// `shape` as the graph holds it. A negative extent is a ShapeError.
ir::Shape checked_shape(const Shape& shape);
/// The expression of `count`, which messages call `what`. A negative one is a ValueError.
ir::Size checked_count(const Dim& count, std::string_view what);
/// `index` as the i64 that the primitives take. One that is no integer is a TypeError.
Tensor checked_index(const Tensor& index);

/// For errors: the type with its actual sizes.
std::string describe(const Tensor& x);
/// For errors: the actual sizes, as "[2,3]".
std::string describe(std::span<const ir::Size> shape);

}  // namespace weft::lazy

#pragma once

#include <span>
#include <vector>

#include "lazy/ops/arguments.h"

// What the indices between a tensor's brackets mean, for reading and for updating.
namespace weft::lazy {

/// Indices as the user wrote them.
using Indices = std::span<const Tensor::Index>;

/// The positions of a Range along one axis.
struct SliceBounds {
  ir::Size begin;
  ir::Size length;
  std::int64_t stride = 1;
  bool backward = false;  ///< They are positions along the flipped axis.
};
/// `range` along an axis of `extent`. A step of 0 is a ValueError.
SliceBounds bounds_of(const Range& range, const ir::Size& extent);
/// `index` counted from the front of `axis`. One that lies outside is an IndexError.
ir::Size position_of(const Tensor& x, int axis, const Dim& index);
/// Whether `range` is Python's `:`.
inline bool is_whole(const Range& range) { return !range.start && !range.stop && range.step == 1; }

/// Indices with their ellipsis and their new axes spelt out.
struct AxisIndices {
  /// Too many indices, or a second ellipsis, are an IndexError.
  AxisIndices(Tensor whole, Indices given);

  Tensor x;                            ///< The tensor, with the new axes.
  std::vector<Tensor::Index> indices;  ///< A Dim, a Range or a Tensor for each of its leading axes.
  bool are_parted = false;             ///< A slice lies between the positions, so their axes come first.
};

/// The shape that index tensors broadcast to.
ir::Shape shape_of_points(std::span<const Tensor> indices);
/// NumPy's x[indices].
Tensor indexed(const Tensor& x, Indices indices);

}  // namespace weft::lazy

#pragma once

#include <weft/tensor.h>

#include <array>

// Ops that rearrange elements without changing them. Most only rewrite the indices at which the kernel
// that uses them reads.
namespace weft {

// ---- Shapes ----

/// The same elements in row-major order. One size may be -1, for whatever is left.
Tensor reshape(TensorRef x, const Shape& shape);
/// All elements, as a vector.
Tensor flatten(TensorRef x);
/// Merges the axes from `first` to `last`, both included.
Tensor flatten(TensorRef x, Axis first, Axis last = -1);
/// Removes every axis of length 1. Inside jit that is a guard on each symbolic size.
Tensor squeeze(TensorRef x);
/// Removes `axes`, each of which must have length 1.
Tensor squeeze(TensorRef x, const Axes& axes);
/// Inserts an axis of length 1, which becomes `axis` of the result.
Tensor unsqueeze(TensorRef x, Axis axis);
/// Stretches axes of length 1, and adds leading ones, to reach `shape`.
Tensor broadcast_to(TensorRef x, const Shape& shape);
/// The shape to which all of `shapes` broadcast. If there is none, that is a ShapeError.
Shape broadcast_shapes(const std::vector<Shape>& shapes, SourceLine line = SourceLine::current());
/// Each of `tensors`, stretched to the shape to which they all broadcast. They keep their types.
std::vector<Tensor> broadcast_arrays(std::vector<Tensor> tensors, SourceLine line = SourceLine::current());

// ---- The order of axes and elements ----

/// Reverses the order of the axes.
Tensor transpose(TensorRef x);
/// Makes `order[i]` axis `i` of the result.
Tensor transpose(TensorRef x, const Axes& order);
/// Swaps the last two axes.
Tensor matrix_transpose(TensorRef x);
/// Swaps two axes.
Tensor swapaxes(TensorRef x, Axis a, Axis b);
/// Moves each of `source` to its `destination`. The other axes keep their order.
Tensor moveaxis(TensorRef x, const Axes& source, const Axes& destination);
/// Reverses the elements along every axis.
Tensor flip(TensorRef x);
/// Reverses the elements along `axes`.
Tensor flip(TensorRef x, const Axes& axes);
/// Rotates the elements in row-major order, keeping the shape.
Tensor roll(TensorRef x, const Dim& shift);
/// Moves the elements `shift` places along `axis`. Those that pass one end enter at the other.
Tensor roll(TensorRef x, const Dim& shift, Axis axis);

// ---- Parts ----

/// One position along `axis`, which it removes. A negative `index` counts from the end, and one outside
/// the axis is an IndexError.
Tensor select(TensorRef x, Axis axis, const Dim& index);
/// Python's `start:stop:step` along `axis`: negative bounds count from the end, and bounds are clamped.
Tensor slice(TensorRef x, Axis axis, const std::optional<Dim>& start, const std::optional<Dim>& stop = {},
             int step = 1);
/// `length` positions along `axis` from `start`, an integer of rank 0 that may be data. Unless they all
/// lie inside, it is an IndexError on evaluation.
Tensor dynamic_slice(TensorRef x, Axis axis, const Operand& start, const Dim& length);
/// `x` with `value` in place of the positions along `axis` from `start`, which is checked as in
/// dynamic_slice. Off the axis the two have one shape. Their types promote.
Tensor update_slice(TensorRef x, Axis axis, const Operand& start, const Tensor& value);
/// The window with a start and a length for each of the leading axes: dynamic_slice(image, {i, j}, {8, 8}).
Tensor dynamic_slice(TensorRef x, const std::vector<Operand>& starts, const Shape& lengths);
/// `x` with `value` in place of a window, which has a start for each of the leading axes.
Tensor update_slice(TensorRef x, const std::vector<Operand>& starts, const Tensor& value);
/// The elements at which `second`'s position exceeds `first`'s by `offset`. Those two axes give way to a
/// new last one.
Tensor diagonal(TensorRef x, const Dim& offset = 0, Axis first = 0, Axis second = 1);

/// Cuts `axis` into equal parts. A length that `parts` does not divide is a ShapeError.
std::vector<Tensor> split(TensorRef x, int parts, Axis axis = 0);
/// The same as an array, for `auto [q, k, v] = split<3>(x, -1)`.
template <int Parts>
  requires(Parts > 0)
std::array<Tensor, Parts> split(TensorRef x, Axis axis = 0) {
  std::array<Tensor, Parts> parts;
  std::ranges::move(split(x, Parts, axis), parts.begin());
  return parts;
}
/// Cuts `axis` into parts of the given lengths, which must add up to its own.
std::vector<Tensor> split_sizes(TensorRef x, const std::vector<Dim>& sizes, Axis axis = 0);
/// A tensor for each position along `axis`, without that axis. Under jit, each length has its own trace.
std::vector<Tensor> unstack(TensorRef x, Axis axis = 0);

// ---- Joining and repeating ----

/// Joins tensors along `axis`. Off it they have one shape. Their types promote.
Tensor concatenate(const std::vector<Tensor>& tensors, Axis axis = 0,
                   SourceLine line = SourceLine::current());
/// Joins tensors of one shape along a new axis, which becomes `axis` of the result.
Tensor stack(const std::vector<Tensor>& tensors, Axis axis = 0, SourceLine line = SourceLine::current());
/// Lengthens `axis` at both ends with `value`, which has rank 0 and is converted to the type of `x`.
Tensor pad(TensorRef x, Axis axis, const Dim& before, const Dim& after, const Operand& value = 0);
/// Repeats the whole of `x` along each axis. Axes and counts are lined up at the last one.
Tensor tile(TensorRef x, const Shape& counts);
/// Repeats each element `count` times, giving a vector.
Tensor repeat(TensorRef x, const Dim& count);
/// Repeats each position along `axis` `count` times.
Tensor repeat(TensorRef x, const Dim& count, Axis axis);
/// Of a vector, the square matrix with it on a diagonal; of a matrix, that diagonal. A positive `offset`
/// lies above the main one.
Tensor diag(TensorRef x, const Dim& offset = 0);

}  // namespace weft

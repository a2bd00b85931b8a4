#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/move.h>

#include "ir/infer.h"
#include "ir/infer/facts.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

using ir::Size;

void require_some(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) ir::fail<ValueError>("needs 1 tensor or more, but got none");
}

enum class Copies : std::uint8_t { of_the_axis, of_each_position };

// Makes `axis` longer by a factor, through a broadcast axis just outside or just inside it.
Tensor multiply_axis(const Tensor& x, int axis, const Size& count, Copies copies) {
  const int added = copies == Copies::of_the_axis ? axis : axis + 1;
  const Tensor single = unsqueeze(x, added);
  ir::Shape shape = lazy::type_of(single).shape;
  shape[added] = count;
  return flatten(lazy::stretch_to(single, std::move(shape)), axis, axis + 1);
}

}  // namespace

Tensor concatenate(const std::vector<Tensor>& tensors, Axis axis, SourceLine line) {
  const ir::CallSite site("concatenate", line);
  require_some(tensors);
  const int along = lazy::normalize_axis(axis, tensors.front().rank());
  const lazy::Meeting all(tensors);
  const DType dtype = all.dtype();

  std::vector<Tensor> operands;
  operands.reserve(tensors.size());
  for (const Tensor& tensor : tensors) operands.push_back(all.convert(tensor, dtype));
  return lazy::record({.op = ir::Op::concatenate, .ints = {along}}, operands);
}

Tensor stack(const std::vector<Tensor>& tensors, Axis axis, SourceLine line) {
  const ir::CallSite site("stack", line);
  require_some(tensors);
  const ir::Shape& shape = lazy::type_of(tensors.front()).shape;
  std::vector<Tensor> layers;
  layers.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    if (!ir::same_shape(shape, lazy::type_of(tensor).shape, lazy::guards())) {
      ir::fail<ShapeError>("needs one shape, but tensor 0 is {} and tensor {} is {}",
                           lazy::describe(tensors.front()), layers.size(), lazy::describe(tensor));
    }
    layers.push_back(unsqueeze(tensor, axis));
  }
  return concatenate(layers, axis);
}

std::vector<Tensor> unstack(TensorRef x, Axis axis) {
  const ir::CallSite site("unstack", x.line);
  std::vector<Tensor> layers(x->shape(axis).value());
  for (std::size_t i = 0; i < layers.size(); ++i) layers[i] = select(x, axis, i);
  return layers;
}

Shape broadcast_shapes(const std::vector<Shape>& shapes, SourceLine line) {
  const ir::CallSite site("broadcast_shapes", line);
  ir::Shape common;
  for (const Shape& shape : shapes) {
    const ir::Shape before = common;
    const ir::Shape own = lazy::checked_shape(shape);
    if (!ir::Facts(lazy::guards()).broadcast_into(common, own))
      ir::fail<ShapeError>("cannot broadcast {} with {}", lazy::describe(before), lazy::describe(own));
  }
  return lazy::to_public(common);
}

std::vector<Tensor> broadcast_arrays(std::vector<Tensor> tensors, SourceLine line) {
  const ir::CallSite site("broadcast_arrays", line);
  std::vector<Shape> shapes;
  shapes.reserve(tensors.size());
  for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape());
  const Shape common = broadcast_shapes(shapes);
  for (Tensor& tensor : tensors) tensor = broadcast_to(tensor, common);
  return tensors;
}

Tensor pad(TensorRef x, Axis axis, const Dim& before, const Dim& after, const Operand& value) {
  const ir::CallSite site("pad", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  if (value.tensor() && value.tensor()->rank() != 0) {
    ir::fail<ShapeError>("the value must have rank 0, but is {}", lazy::describe(*value.tensor()));
  }
  const auto margin = [&](const Dim& width) {
    ir::Shape shape = lazy::type_of(x).shape;
    shape[along] = lazy::checked_count(width, "the padding");
    return full(lazy::to_public(shape), value, x->dtype());
  };
  return concatenate({margin(before), x, margin(after)}, along);
}

Tensor tile(TensorRef x, const Shape& counts) {
  const ir::CallSite site("tile", x.line);
  const auto tiled_axes = static_cast<int>(counts.size());
  Tensor tiled = x;
  while (tiled.rank() < tiled_axes) tiled = unsqueeze(tiled, 0);
  int axis = tiled.rank() - tiled_axes;
  for (const Dim& count : counts) {
    tiled = multiply_axis(tiled, axis++, lazy::checked_count(count, "a count"), Copies::of_the_axis);
  }
  return lazy::unchanged(tiled);
}

Tensor repeat(TensorRef x, const Dim& count) {
  const ir::CallSite site("repeat", x.line);
  return repeat(flatten(x), count, 0);
}

Tensor repeat(TensorRef x, const Dim& count, Axis axis) {
  const ir::CallSite site("repeat", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  return multiply_axis(x, along, lazy::checked_count(count, "the count"), Copies::of_each_position);
}

Tensor diag(TensorRef x, const Dim& offset) {
  const ir::CallSite site("diag", x.line);
  if (x->rank() == 2) return diagonal(x, offset);
  if (x->rank() != 1) ir::fail<ShapeError>("needs a vector or a matrix, but got {}", lazy::describe(x));
  // Each row holds one element at most, so a column of them can be broadcast and masked.
  const Tensor column = unsqueeze(pad(x, 0, maximum(-offset, Dim(0)), maximum(offset, Dim(0))), 1);
  const Tensor position = arange(column.shape(0));
  return where(position - unsqueeze(position, 1) == offset, column, zeros({}, x->dtype()));
}

}  // namespace weft

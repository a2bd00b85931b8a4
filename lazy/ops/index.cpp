#include <weft/index.h>
#include <weft/move.h>

#include <algorithm>

#include "lazy/ops/views.h"

namespace weft {
namespace {

Tensor record_gather(const Tensor& x, int axis, const Tensor& positions, bool from_end) {
  return lazy::record({.op = ir::Op::gather, .ints = {axis, from_end ? 1 : 0}}, {x, positions});
}

// `x` with `count` axes of length 1 inserted before `axis`.
Tensor insert_unit_axes(const Tensor& x, int axis, int count) {
  if (count == 0) return x;
  ir::Shape shape = lazy::type_of(x).shape;
  shape.insert(shape.begin() + axis, count, 1);
  return lazy::reshape_to(x, std::move(shape));
}

}  // namespace

Tensor take(TensorRef x, const Tensor& index, Axis axis) {
  const ir::CallSite site("take", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  // Each operand gets axes of length 1 where the other has its own, and the two broadcast. No axes merge,
  // so no kernel divides.
  const int own = std::max(index.rank(), 1);
  Tensor positions =
      insert_unit_axes(lazy::checked_index(index), index.rank(), own - index.rank() + x->rank() - along - 1);
  positions = insert_unit_axes(positions, 0, along);
  // A u64 that turns negative as an i64 lies beyond the end, and must not count from there.
  const Tensor taken = record_gather(insert_unit_axes(x, along + 1, own - 1), along, positions,
                                     ir::is_signed_integer(index.dtype()));
  return index.rank() == 0 ? squeeze(taken, along) : taken;
}

Tensor gather(TensorRef x, Axis axis, const Tensor& index) {
  const ir::CallSite site("gather", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  const Tensor positions = lazy::checked_index(index);
  if (index.rank() != x->rank())
    ir::fail<ShapeError>("{} and the index {} must have one rank", lazy::describe(x), lazy::describe(index));
  Tensor reached = x;
  for (int other = 0; other < x->rank(); ++other) {
    if (other == along) continue;
    const ir::Size& length = lazy::type_of(index).shape[other];
    if (!lazy::guards().at_most(length, lazy::type_of(x).shape[other])) {
      ir::fail<ShapeError>("the index {} is longer than {} along axis {}", lazy::describe(index),
                           lazy::describe(x), other);
    }
    reached = lazy::narrow(reached, other, 0, length);
  }
  return record_gather(reached, along, positions, false);
}

}  // namespace weft

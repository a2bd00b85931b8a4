#include <weft/elementwise.h>
#include <weft/index.h>
#include <weft/move.h>

#include <algorithm>
#include <span>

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

using Indices = std::span<const Tensor::Index>;

bool is_tensor(const Tensor::Index& index) { return std::holds_alternative<Tensor>(index.value); }
bool is_range(const Tensor::Index& index) { return std::holds_alternative<Range>(index.value); }

// The caller's line, after a check that `x` has an axis for each of `indices`.
SourceLine checked_line(const Tensor& x, Indices indices) {
  const SourceLine line = indices.empty() ? SourceLine{} : indices.front().line;
  const ir::CallSite site("index", line);
  if (std::ssize(indices) > x.rank())
    ir::fail<IndexError>("too many indices for {}: got {}", lazy::describe(x), indices.size());
  return line;
}

// Indexes each axis by itself. Unless it `takes`, the axes of index tensors stay as they are.
Tensor index_each(Tensor x, Indices indices, bool takes, SourceLine line) {
  // The last index goes first, so that what becomes of its axis renumbers none that is still to come.
  for (int axis = static_cast<int>(indices.size()) - 1; axis >= 0; --axis) {
    const Tensor::Index& index = indices[axis];
    const ir::CallSite site(is_tensor(index) ? "take" : "index", line);
    if (const auto* range = std::get_if<Range>(&index.value)) {
      // A whole slice of borrowed memory would copy all of it before another index narrows it.
      if (range->start || range->stop || range->step != 1)
        x = slice(x, axis, range->start, range->stop, range->step);
    } else if (const auto* position = std::get_if<Dim>(&index.value)) {
      x = select(x, axis, *position);
    } else if (takes) {
      x = take(x, std::get<Tensor>(index.value), axis);
    }
  }
  return x;
}

// Takes from the axes of `x` from `first` on, at the points whose coordinates `indices` hold.
Tensor take_points(const Tensor& x, int first, std::span<const Tensor> indices) {
  if (indices.size() == 1) return take(x, indices.front(), first);
  Tensor flat;
  int axis = first;
  for (const Tensor& index : indices) {
    // Taking from a range checks a coordinate against its own axis, and counts a negative one from the end.
    const Dim extent = x.shape(axis);
    const Tensor coordinate =
        take(lazy::record({.op = ir::Op::iota, .dtype = i64, .sizes = {extent.expression()}}), index);
    flat = axis++ == first ? coordinate : flat * extent + coordinate;
  }
  return take(flatten(x, first, axis - 1), flat, first);
}

}  // namespace

Tensor Tensor::operator[](const Index& index) const { return outer_index({index}); }

Tensor Tensor::operator[](std::initializer_list<Index> indices) const {
  if (std::ranges::none_of(indices, is_tensor)) return outer_index(indices);
  const SourceLine line = checked_line(*this, indices);
  const Tensor rest = index_each(*this, indices, false, line);

  const ir::CallSite site("take", line);
  std::vector<Tensor> tensors;
  lazy::AxisList order;  // Of the axes of `rest`, with the indexed ones first.
  int axis = 0;
  for (const Index& index : indices) {
    if (is_tensor(index)) {
      tensors.push_back(std::get<Tensor>(index.value));
      order.push_back(axis);
    }
    if (is_tensor(index) || is_range(index)) ++axis;
  }
  const Index* first = std::ranges::find_if_not(indices, is_range);
  const bool are_adjacent =
      std::all_of(std::find_if(first, indices.end(), is_range), indices.end(), is_range);
  if (are_adjacent) return take_points(rest, static_cast<int>(order.front()), tensors);
  const lazy::AxisList others = lazy::other_axes(order, rest.rank());
  order.insert(order.end(), others.begin(), others.end());
  return take_points(lazy::permute(rest, std::move(order)), 0, tensors);
}

Tensor Tensor::outer_index(std::initializer_list<Index> indices) const {
  const SourceLine line = checked_line(*this, indices);
  const Tensor indexed = index_each(*this, indices, true, line);
  const ir::CallSite site("index", line);
  return lazy::unchanged(indexed);
}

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

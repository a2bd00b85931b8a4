#include <weft/elementwise.h>
#include <weft/index.h>
#include <weft/move.h>

#include <algorithm>
#include <limits>

#include "ir/infer.h"
#include "lazy/ops/indices.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

// `x` with `count` axes of length 1 inserted before `axis`.
Tensor insert_unit_axes(const Tensor& x, int axis, int count) {
  if (count == 0) return x;
  ir::Shape shape = lazy::type_of(x).shape;
  shape.insert(shape.begin() + axis, count, 1);
  return lazy::reshape_to(x, std::move(shape));
}

using lazy::Indices;

template <class Kind>
bool holds(const Tensor::Index& index) {
  return std::holds_alternative<Kind>(index.value);
}
bool is_position(const Tensor::Index& index) { return holds<Dim>(index) || holds<Tensor>(index); }

SourceLine line_of(Indices indices) { return indices.empty() ? SourceLine{} : indices.front().line; }

lazy::AxisIndices spell_out(const Tensor& x, Indices indices) {
  const ir::CallSite site("index", line_of(indices));
  return {x, indices};
}

// Indexes each axis by itself. Unless it `takes`, the axes of index tensors stay as they are.
Tensor index_each(const lazy::AxisIndices& all, bool takes, SourceLine line) {
  Tensor x = all.x;
  // The last index goes first, so that what becomes of its axis renumbers none that is still to come.
  for (int axis = static_cast<int>(all.indices.size()) - 1; axis >= 0; --axis) {
    const Tensor::Index& index = all.indices[axis];
    const ir::CallSite site(holds<Tensor>(index) ? "take" : "index", line);
    if (const auto* range = std::get_if<Range>(&index.value)) {
      // A whole slice of borrowed memory would copy all of it before another index narrows it.
      if (!lazy::is_whole(*range)) x = slice(x, axis, range->start, range->stop, range->step);
    } else if (const auto* position = std::get_if<Dim>(&index.value)) {
      x = select(x, axis, *position);
    } else if (takes) {
      x = take(x, std::get<Tensor>(index.value), axis);
    }
  }
  return x;
}

Tensor index_apart(const Tensor& x, Indices indices) {
  const Tensor indexed = index_each(spell_out(x, indices), true, line_of(indices));
  const ir::CallSite site("index", line_of(indices));
  return lazy::unchanged(indexed);
}

// Takes from the axes of `x` from `first` on, at the points whose coordinates `indices` hold. Each operand
// gets axes of length 1 where the others have their own. No axes merge, so no kernel divides.
Tensor take_points(const Tensor& x, int first, std::span<const Tensor> indices) {
  const auto count = static_cast<int>(indices.size());
  const auto rank = static_cast<int>(lazy::shape_of_points(indices).size());
  const int own = std::max(rank, count);
  const bool from_end =
      std::ranges::any_of(indices, [](const Tensor& index) { return ir::is_signed_integer(index.dtype()); });
  lazy::Tensors operands{insert_unit_axes(x, first + count, own - count)};
  for (const Tensor& index : indices) {
    // A u64 that turns negative as an i64 lies beyond the end, and must not count from there.
    const Tensor positions = lazy::checked_index(
        from_end && index.dtype() == u64 ? minimum(index, std::numeric_limits<std::int64_t>::max()) : index);
    operands.push_back(insert_unit_axes(insert_unit_axes(positions, index.rank(), x.rank() - first - count),
                                        0, first + own - index.rank()));
  }
  Tensor taken = lazy::record({.op = ir::Op::gather, .ints = {first, from_end ? 1 : 0}}, operands);
  if (own == rank) return taken;
  ir::Shape shape = lazy::type_of(taken).shape;
  shape.erase(shape.begin() + first, shape.begin() + first + own - rank);
  return lazy::reshape_to(taken, std::move(shape));
}

}  // namespace

lazy::AxisIndices::AxisIndices(Tensor whole, Indices given) : x(std::move(whole)) {
  const auto ellipses = std::ranges::count_if(given, holds<Ellipsis>);
  const auto named = std::ssize(given) - ellipses - std::ranges::count_if(given, holds<NewAxis>);
  const auto unnamed = x.rank() - named;
  if (unnamed < 0) ir::fail<IndexError>("too many indices for {}: got {}", describe(x), named);
  if (ellipses > 1) ir::fail<IndexError>("only one index may be an ellipsis, but {} are", ellipses);
  for (const Tensor::Index& index : given) {
    if (holds<NewAxis>(index)) x = insert_unit_axes(x, static_cast<int>(indices.size()), 1);
    indices.insert(indices.end(), holds<Ellipsis>(index) ? unnamed : 1,
                   is_position(index) || holds<Range>(index) ? index : Tensor::Index(Range{}));
  }
  const auto gap = std::find_if_not(std::ranges::find_if(given, is_position), given.end(), is_position);
  are_parted = std::any_of(gap, given.end(), is_position);
}

ir::Shape lazy::shape_of_points(std::span<const Tensor> indices) {
  detail::SmallVector<const ir::Type*, 4> types;
  for (const Tensor& index : indices) types.push_back(&type_of(index));
  return indices.empty() ? ir::Shape() : ir::broadcast_shapes(types, guards());
}

Tensor lazy::indexed(const Tensor& x, Indices indices) {
  if (std::ranges::none_of(indices, holds<Tensor>)) return index_apart(x, indices);
  const AxisIndices all = spell_out(x, indices);
  const Tensor rest = index_each(all, false, line_of(indices));

  const ir::CallSite site("take", line_of(indices));
  Tensors tensors;
  AxisList order;  // Of the axes of `rest`, with the indexed ones first.
  int axis = 0;
  for (const Tensor::Index& index : all.indices) {
    if (holds<Tensor>(index)) {
      tensors.push_back(std::get<Tensor>(index.value));
      order.push_back(axis);
    }
    if (!holds<Dim>(index)) ++axis;
  }
  if (!all.are_parted) return take_points(rest, static_cast<int>(order.front()), tensors);
  const AxisList others = other_axes(order, rest.rank());
  order.insert(order.end(), others.begin(), others.end());
  return take_points(permute(rest, std::move(order)), 0, tensors);
}

Tensor Tensor::operator[](const Index& index) const { return index_apart(*this, {&index, 1}); }

Tensor Tensor::operator[](std::initializer_list<Index> indices) const {
  return lazy::indexed(*this, indices);
}

Tensor Tensor::outer_index(std::initializer_list<Index> indices) const { return index_apart(*this, indices); }

Tensor take(TensorRef x, const Tensor& index, Axis axis) {
  const ir::CallSite site("take", x.line);
  return take_points(x, lazy::normalize_axis(axis, x->rank()), {&index, 1});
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
  return lazy::record({.op = ir::Op::gather, .ints = {along, 0}}, {reached, positions});
}

}  // namespace weft

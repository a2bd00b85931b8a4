#include <weft/move.h>

#include "lazy/ops/views.h"

namespace weft {

using ir::Size;
using lazy::AxisList;
using lazy::guards;

Tensor reshape(TensorRef x, const Shape& shape) {
  const ir::CallSite site("reshape", x.line);
  ir::Shape sizes = lazy::to_ir(shape);
  const auto refuse = [&](std::string_view reason) {
    ir::fail<ShapeError>("cannot give {} the shape {}: {}", lazy::describe(x), lazy::describe(sizes), reason);
  };

  Size* open = nullptr;
  Size known = 1;
  for (Size& size : sizes) {
    if (guards().at_most(0, size)) {
      known = known * size;
      continue;
    }
    if (open || !guards().equal(size, -1)) refuse("one size may be -1, and no other negative");
    open = &size;
  }
  if (open) {
    if (!guards().at_most(1, known)) refuse("beside a size of 0, -1 could be anything");
    const Size elements = lazy::type_of(x).elements();
    const Size rest = ir::floor_div(elements, known);
    if (!guards().equal(rest * known, elements)) refuse("the other sizes do not divide its elements");
    *open = rest;
  }
  return lazy::reshape_to(x, std::move(sizes));
}

Tensor flatten(TensorRef x) {
  const ir::CallSite site("flatten", x.line);
  return lazy::reshape_to(x, {lazy::type_of(x).elements()});
}

Tensor flatten(TensorRef x, Axis first, Axis last) {
  const ir::CallSite site("flatten", x.line);
  ir::Shape shape = lazy::type_of(x).shape;
  const auto begin = shape.begin() + lazy::normalize_axis(first, x->rank());
  const auto end = shape.begin() + lazy::normalize_axis(last, x->rank()) + 1;
  if (begin >= end) {
    ir::fail<ShapeError>("axis {} comes after axis {} in {}", first.value, last.value, lazy::describe(x));
  }
  *begin = ir::product({begin, end});
  shape.erase(begin + 1, end);
  return lazy::reshape_to(x, std::move(shape));
}

Tensor squeeze(TensorRef x) {
  const ir::CallSite site("squeeze", x.line);
  ir::Shape shape = lazy::type_of(x).shape;
  std::erase_if(shape, [](const Size& size) { return guards().equal(size, 1); });
  return lazy::reshape_to(x, std::move(shape));
}

Tensor squeeze(TensorRef x, const Axes& axes) {
  const ir::CallSite site("squeeze", x.line);
  const ir::Type& type = lazy::type_of(x);
  const AxisList removed = lazy::normalize_axes(axes, type.rank());
  for (const std::int64_t axis : removed) {
    if (!guards().equal(type.shape[axis], 1)) {
      ir::fail<ShapeError>("axis {} of {} does not have length 1", axis, lazy::describe(x));
    }
  }
  ir::Shape shape;
  for (const std::int64_t axis : lazy::other_axes(removed, type.rank())) shape.push_back(type.shape[axis]);
  return lazy::reshape_to(x, std::move(shape));
}

Tensor unsqueeze(TensorRef x, Axis axis) {
  const ir::CallSite site("unsqueeze", x.line);
  ir::Shape shape = lazy::type_of(x).shape;
  shape.emplace(shape.begin() + lazy::normalize_axis(axis, x->rank() + 1), 1);
  return lazy::reshape_to(x, std::move(shape));
}

Tensor broadcast_to(TensorRef x, const Shape& shape) {
  const ir::CallSite site("broadcast_to", x.line);
  return lazy::stretch_to(x, lazy::checked_shape(shape));
}

Tensor transpose(TensorRef x) {
  const ir::CallSite site("transpose", x.line);
  AxisList order = lazy::all_axes(x->rank());
  std::ranges::reverse(order);
  return lazy::permute(x, std::move(order));
}

Tensor transpose(TensorRef x, const Axes& order) {
  const ir::CallSite site("transpose", x.line);
  if (std::ssize(order.values) != x->rank()) {
    ir::fail<ShapeError>("the order names {} of the {} axes of {}", order.values.size(), x->rank(),
                         lazy::describe(x));
  }
  return lazy::permute(x, lazy::normalize_axes(order, x->rank()));
}

Tensor matrix_transpose(TensorRef x) {
  const ir::CallSite site("matrix_transpose", x.line);
  lazy::require_rank(x, 2);
  return swapaxes(x, -2, -1);
}

Tensor swapaxes(TensorRef x, Axis a, Axis b) {
  const ir::CallSite site("swapaxes", x.line);
  const int rank = x->rank();
  AxisList order = lazy::all_axes(rank);
  std::swap(order[lazy::normalize_axis(a, rank)], order[lazy::normalize_axis(b, rank)]);
  return lazy::permute(x, std::move(order));
}

Tensor moveaxis(TensorRef x, const Axes& source, const Axes& destination) {
  const ir::CallSite site("moveaxis", x.line);
  const int rank = x->rank();
  const AxisList from = lazy::normalize_axes(source, rank);
  const AxisList to = lazy::normalize_axes(destination, rank);
  if (from.size() != to.size()) {
    ir::fail<ShapeError>("source and destination name {} and {} axes of {}", from.size(), to.size(),
                         lazy::describe(x));
  }
  AxisList order(rank);
  const auto place = [&](const AxisList& axes, const AxisList& places) {
    for (std::size_t i = 0; i < axes.size(); ++i) order[places[i]] = axes[i];
  };
  place(from, to);
  place(lazy::other_axes(from, rank), lazy::other_axes(to, rank));
  return lazy::permute(x, std::move(order));
}

Tensor flip(TensorRef x) {
  const ir::CallSite site("flip", x.line);
  return flip(x, lazy::all_axes(x->rank()));
}

Tensor flip(TensorRef x, const Axes& axes) {
  const ir::CallSite site("flip", x.line);
  Tensor flipped = x;
  for (const std::int64_t axis : lazy::normalize_axes(axes, x->rank())) {
    flipped = lazy::reversed(flipped, static_cast<int>(axis));
  }
  return lazy::unchanged(flipped);
}

Tensor roll(TensorRef x, const Dim& shift) {
  const ir::CallSite site("roll", x.line);
  return lazy::reshape_to(roll(flatten(x), shift, 0), lazy::type_of(x).shape);
}

Tensor roll(TensorRef x, const Dim& shift, Axis axis) {
  const ir::CallSite site("roll", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  const Size& extent = lazy::type_of(x).shape[along];
  const Size wrapped = ir::floor_mod(shift.expression(), ir::max(extent, 1));
  const Size rest = extent - wrapped;
  return concatenate({lazy::narrow(x, along, rest, wrapped), lazy::narrow(x, along, 0, rest)}, along);
}

}  // namespace weft

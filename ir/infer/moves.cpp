// The type rules of the views and the moves.
#include <tuple>

#include "ir/infer/inference.h"

namespace weft::ir {

IndexedAxes Inference::indexed_axes(int rank) const {
  const IndexedAxes axes(operation_, operands_.size());
  if (axes.count < 1)
    fail<ValueError>("takes at least {} operands, not {}", std::ssize(operands_) + 1 - axes.count,
                     operands_.size());
  std::ignore = checked_axis(axis() + axes.count - 1);
  for (const Type* index : operands_.subspan(1, axes.count)) {
    if (index->dtype != i64) fail<TypeError>("the index must be i64, not {}", describe(*index));
    if (index->rank() != rank)
      fail<ShapeError>("the index must have rank {}, but is {}", rank, describe(*index));
  }
  return axes;
}

void Inference::expect_piece(const Type& other, const IndexedAxes& axes) const {
  const std::array pair{&first(), &other};
  if (other.dtype != first().dtype) fail<TypeError>("{} must have one element type", facts_.describe(pair));
  if (other.rank() != first().rank() ||
      !facts_.equal_shapes(axes.spliced(first().shape, other.shape), other.shape)) {
    fail<ShapeError>("{} may differ only along {}", facts_.describe(pair),
                     axes.count == 1 ? fmt::format("axis {}", axes.first)
                                     : fmt::format("axes {} to {}", axes.first, axes.first + axes.count - 1));
  }
}

Type Inference::reshape() const {
  Type type{first().dtype, extents(operation_.sizes)};
  if (!facts_.equal(type.elements(), first().elements())) {
    fail<ShapeError>("cannot reshape {} into {}", describe(first()), describe(type));
  }
  return type;
}

Type Inference::broadcast_to() const {
  Type type{first().dtype, extents(operation_.sizes)};
  if (!facts_.broadcasts_to(first().shape, type.shape)) {
    fail<ShapeError>("cannot broadcast {} to {}", describe(first()), describe(type));
  }
  return type;
}

Type Inference::transpose() const {
  Type type{first().dtype};
  std::vector<bool> seen(first().shape.size());
  for (const std::int64_t from : operation_.ints) {
    type.shape.push_back(first().shape[checked_axis(from)]);
    seen[from] = true;
  }
  if (type.rank() != first().rank() || std::ranges::count(seen, false) > 0) {
    fail<ShapeError>("the order must name each axis of {} once", describe(first()));
  }
  return type;
}

Type Inference::slice() const {
  const std::int64_t step = operation_.ints[1];
  const Size& start = operation_.sizes[0];
  const Size length = extents(std::span(operation_.sizes).last(1)).front();
  const bool inside = length == 0 || (facts_.at_most(0, start) &&
                                      facts_.at_most(start + (length - 1) * step + 1, first().shape[axis()]));
  // Assumptions would grant that a slice which cannot lie inside is empty.
  if (step <= 0 || !(inside || (facts_.has_values() && facts_.equal(length, 0)))) {
    fail<ShapeError>("{} elements from {} in steps of {} do not lie inside axis {} of {}", describe(length),
                     describe(start), step, axis(), describe(first()));
  }
  return along_axis(length);
}

Size Inference::window_count(int along, const Size& window, const Slide& slide) const {
  const Size& extent = first().shape[along];
  if (!facts_.at_most(1, window) || !facts_.at_most(slide.span(window), extent + 2 * slide.padding)) {
    fail<ShapeError>("no window of {} fits axis {} of {}", describe(window), along, describe(first()));
  }
  return slide.count(extent, window);
}

Type Inference::window() const {
  const Size& length = operation_.sizes.front();
  Type type = along_axis(
      window_count(axis(), length, {.stride = operation_.ints[1], .dilation = operation_.ints[2]}));
  type.shape.insert(type.shape.begin() + axis() + 1, length);
  return type;
}

Type Inference::dynamic_slice() const {
  const IndexedAxes axes = indexed_axes(0);
  if (std::ssize(operation_.sizes) != axes.count)
    fail<ValueError>("needs a length for each start, but has {} for {}", operation_.sizes.size(), axes.count);
  Type type = first();
  std::ranges::copy(extents(operation_.sizes), type.shape.begin() + axes.first);
  return type;
}

Type Inference::update_slice() const {
  expect_piece(*operands_.back(), indexed_axes(0));
  return first();
}

Type Inference::concatenate() const {
  if (operands_.empty()) fail<ValueError>("needs at least one tensor");
  const int along = axis();
  Size total = 0;
  for (const Type* piece : operands_) {
    expect_piece(*piece, {operation_, operands_.size()});
    total = total + piece->shape[along];
  }
  return along_axis(total);
}

Type Inference::gather() const {
  Type type{first().dtype, indexed_axes(first().rank()).spliced(first().shape, operands_.back()->shape)};
  for (const Type* index : operands_.subspan(1)) {
    if (!facts_.broadcast_into(type.shape, index->shape))
      fail<ShapeError>("cannot broadcast {} off axis {}", facts_.describe(operands_), axis());
  }
  return type;
}

Type Inference::scatter() const {
  const IndexedAxes axes = indexed_axes(first().rank());
  const Type& updates = *operands_.back();
  std::ignore = common_dtype(std::array{&first(), &updates});
  if (updates.rank() != first().rank()) fail<ShapeError>("{} must have one rank", facts_.describe(operands_));
  for (const Type* index : operands_.subspan(1, axes.count)) {
    if (!facts_.broadcasts_to(index->shape, updates.shape))
      fail<ShapeError>("cannot broadcast the index {} to {}", describe(*index), describe(updates));
  }
  for (int other = 0; other < first().rank(); ++other) {
    if (!axes.contains(other) && !facts_.at_most(updates.shape[other], first().shape[other]))
      fail<ShapeError>("the updates {} are longer than {} along axis {}", describe(updates),
                       describe(first()), other);
  }
  return first();
}

Type Inference::argsort() const {
  const Size count = extents(operation_.sizes).front();
  if (!facts_.at_most(count, first().shape[axis()]))
    fail<ShapeError>("axis {} of {} has fewer than {} elements", axis(), describe(first()), describe(count));
  return {i64, along_axis(count).shape};
}

}  // namespace weft::ir

#include <weft/move.h>

#include "lazy/ops/indices.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

using ir::Op;
using ir::Size;
using lazy::guards;

// Programs write INT64_MAX for "the end". No axis in memory is as long as this limit, and sums of a few
// such numbers do not overflow.
Size within_reach(const Dim& index) {
  constexpr std::int64_t limit = std::int64_t{1} << 60;
  const Size& size = index.expression();
  return size.is_constant() ? std::clamp(size.constant(), -limit, limit) : size;
}

// The two bounds of a slice as positions. The sign is the one thing that needs a guard. Each is clamped on
// one side only, since past the other the slice is empty anyway: x[1:-1] then has max(n - 2, 0) elements,
// and that expression does not grow when slices are nested.

Size start_of_slice(const Size& bound, const Size& extent) {
  return guards().at_most(0, bound) ? bound : ir::max(bound + extent, 0);
}

Size end_of_slice(const Size& bound, const Size& extent) {
  return guards().at_most(0, bound) ? ir::min(bound, extent) : bound + extent;
}

// The start of a dynamic slice, as the primitives take it.
Tensor checked_position(const Operand& start) {
  const Tensor position = lazy::materialize(start, lazy::dtype_of(start));
  if (!ir::is_integer(position.dtype())) {
    ir::fail<TypeError>("a position must be an integer, but got {}", lazy::describe(position));
  }
  if (position.rank() != 0) {
    ir::fail<ShapeError>("a position must have rank 0, but got {}", lazy::describe(position));
  }
  return position.to(i64);
}

// The operands of a window of `x` that has `starts`, but for any update.
lazy::Tensors with_starts(const Tensor& x, std::span<const Operand> starts) {
  if (starts.empty()) ir::fail<ValueError>("needs at least one start");
  lazy::Tensors operands{x};
  for (const Operand& start : starts) operands.push_back(checked_position(start));
  return operands;
}

Tensor read_window(const Tensor& x, int first, std::span<const Operand> starts, ir::Shape lengths) {
  return lazy::record({.op = Op::dynamic_slice, .ints = {first}, .sizes = std::move(lengths)},
                      with_starts(x, starts));
}

Tensor write_window(const Tensor& x, int first, std::span<const Operand> starts, const Tensor& value) {
  const lazy::Meeting both{x, value};
  const DType dtype = both.dtype();
  lazy::Tensors operands = with_starts(both.convert(x, dtype), starts);
  operands.push_back(both.convert(value, dtype));
  return lazy::record({.op = Op::update_slice, .ints = {first}}, operands);
}

}  // namespace

Size lazy::position_of(const Tensor& x, int axis, const Dim& index) {
  const Size& extent = type_of(x).shape[axis];
  const Size given = within_reach(index);
  Size position = guards().at_most(0, given) ? given : given + extent;
  if (!guards().at_most(0, position) || !guards().at_most(position + 1, extent)) {
    ir::fail<IndexError>("index {} is outside axis {} of {}, which has size {}", index.expression().value(),
                         axis, describe(x), extent.value());
  }
  return position;
}

lazy::SliceBounds lazy::bounds_of(const Range& range, const Size& extent) {
  if (range.step == 0) ir::fail<ValueError>("the step must not be 0");
  // Going backward is going forward over the flipped axis, on which position p has become -1 - p.
  const bool backward = range.step < 0;
  const auto forward = [&](const Dim& bound) {
    return backward ? -1 - within_reach(bound) : within_reach(bound);
  };
  const Size begin = range.start ? start_of_slice(forward(*range.start), extent) : 0;
  const Size end = range.stop ? end_of_slice(forward(*range.stop), extent) : extent;
  const std::int64_t stride = std::abs(std::int64_t{range.step});
  return {ir::min(begin, extent), ir::ceil_div(ir::max(end - begin, 0), stride), stride, backward};
}

Tensor select(TensorRef x, Axis axis, const Dim& index) {
  const ir::CallSite site("select", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  return squeeze(lazy::narrow(x, along, lazy::position_of(x, along, index), 1), along);
}

Tensor slice(TensorRef x, Axis axis, const std::optional<Dim>& start, const std::optional<Dim>& stop,
             int step) {
  const ir::CallSite site("slice", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  const Range range{start, stop, step};
  if (lazy::is_whole(range)) return lazy::unchanged(x);
  const auto [begin, length, stride, backward] = lazy::bounds_of(range, lazy::type_of(x).shape[along]);
  return lazy::narrow(backward ? lazy::reversed(x, along) : x.tensor, along, begin, length, stride);
}

Tensor dynamic_slice(TensorRef x, Axis axis, const Operand& start, const Dim& length) {
  const ir::CallSite site("dynamic_slice", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  return read_window(x, along, {&start, 1}, {lazy::checked_count(length, "the length")});
}

Tensor dynamic_slice(TensorRef x, const std::vector<Operand>& starts, const Shape& lengths) {
  const ir::CallSite site("dynamic_slice", x.line);
  return read_window(x, 0, starts, lazy::checked_shape(lengths));
}

Tensor update_slice(TensorRef x, Axis axis, const Operand& start, const Tensor& value) {
  const ir::CallSite site("update_slice", x.line);
  return write_window(x, lazy::normalize_axis(axis, x->rank()), {&start, 1}, value);
}

Tensor update_slice(TensorRef x, const std::vector<Operand>& starts, const Tensor& value) {
  const ir::CallSite site("update_slice", x.line);
  return write_window(x, 0, starts, value);
}

Tensor diagonal(TensorRef x, const Dim& offset, Axis first, Axis second) {
  const ir::CallSite site("diagonal", x.line);
  lazy::require_rank(x, 2);
  const Tensor matrices = lazy::move_to_end(x, lazy::normalize_axes({first, second}, x->rank()));
  ir::Shape shape = lazy::type_of(matrices).shape;
  const int rows = x->rank() - 2;
  const int columns = rows + 1;

  const Size top = ir::min(ir::max(-within_reach(offset), 0), shape[rows]);
  const Size left = ir::min(ir::max(within_reach(offset), 0), shape[columns]);
  const Size side = ir::min(shape[rows] - top, shape[columns] - left);
  const Tensor block = lazy::narrow(lazy::narrow(matrices, rows, top, side), columns, left, side);

  // A slice's step cannot be symbolic. But laid out in rows that are one longer, each element of the
  // diagonal starts a row.
  shape[rows] = side;
  shape[columns] = side + 1;
  const Tensor skewed = lazy::reshape_to(pad(flatten(block, rows), rows, 0, Dim(side)), std::move(shape));
  return squeeze(lazy::narrow(skewed, columns, 0, 1), columns);
}

std::vector<Tensor> split(TensorRef x, int parts, Axis axis) {
  const ir::CallSite site("split", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  if (parts < 1) ir::fail<ValueError>("needs 1 part or more, but got {}", parts);
  const Dim length = x->shape(along) / parts;
  if (length * parts != x->shape(along)) {
    ir::fail<ShapeError>("axis {} of {} does not divide into {} equal parts", along, lazy::describe(x),
                         parts);
  }
  return split_sizes(x, std::vector<Dim>(parts, length), along);
}

std::vector<Tensor> split_sizes(TensorRef x, const std::vector<Dim>& sizes, Axis axis) {
  const ir::CallSite site("split_sizes", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  const ir::Shape lengths = lazy::checked_shape(sizes);
  Size total = 0;
  for (const Size& length : lengths) total = total + length;
  if (!guards().equal(total, lazy::type_of(x).shape[along])) {
    ir::fail<ShapeError>("the sizes {} do not add up to axis {} of {}", lazy::describe(lengths), along,
                         lazy::describe(x));
  }

  std::vector<Tensor> parts;
  parts.reserve(lengths.size());
  Size start = 0;
  for (const Size& length : lengths) {
    parts.push_back(lazy::narrow(x, along, start, length));
    start = start + length;
  }
  return parts;
}

}  // namespace weft

#include "backends/reference/scatter.h"

#include <array>
#include <cmath>

#include "backends/reference/elementwise.h"
#include "ir/scatter.h"
#include "jit/target/backend.h"

namespace weft::reference {
namespace {

using ir::Literal;
using ir::Op;

// An element of the result, and how many values it combines.
struct Slot {
  Literal total;
  std::int64_t count;
  double wide;            // The same total in f64, which a long sum of f32 gives instead.
  long double unbounded;  // And with room for any sum, which a mean needs.
};

// The row-major position in `shape` that update number `update` goes to. Reads its index for each axis from
// that of `operation` on.
std::int64_t destination(const ir::Operation& operation, std::int64_t update, const Extents& updates,
                         const Extents& shape, std::span<Cursor> indices) {
  Extents place = index_of(update, updates);
  for (int axis = operation.axis(); Cursor & index : indices) {
    place[axis] = index.read().bits;
    if (place[axis] < 0 || place[axis] >= shape[axis])
      throw jit::Fault(Op::scatter, operation.origin, place[axis], 1, shape[axis]);
    ++axis;
  }
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + place[axis];
  return offset;
}

Literal mean_of(const Slot& slot) {
  const DType dtype = slot.total.dtype;
  if (ir::is_float(dtype) && !std::isfinite(slot.total.to_double()))
    return Literal::from_double(static_cast<double>(slot.unbounded / slot.count), dtype);
  const std::array operands{slot.total, Literal::from_int(slot.count, dtype)};
  return apply_elementwise({.op = ir::is_inexact(dtype) ? Op::div : Op::floor_divide}, operands).cast(dtype);
}

// The type in which updates are combined.
DType working_type(DType dtype, Op op, ir::Combine combine) {
  const bool needs_range =
      combine == ir::Combine::mean || (combine == ir::Combine::prod && op == Op::scatter_reduce);
  if (ir::is_inexact(dtype) && needs_range) return ir::double_type(dtype);
  if (dtype == c64 && combine == ir::Combine::sum) return c128;
  if (ir::is_integer(dtype) && combine == ir::Combine::mean) return dtype == u64 ? u64 : i64;
  return ir::is_half(dtype) ? f32 : dtype;
}

}  // namespace

void scatter(const ir::Operation& operation, std::span<const Array> operands, const Array& result) {
  const auto [axis, combine, include_self, any_order, sorted] = ir::ScatterLayout::of(operation);
  const DType working = working_type(result.dtype(), operation.op, combine);
  std::vector<Slot> slots(result.size());
  Cursor self(operands[0]);
  const std::int64_t initial_count = include_self ? 1 : 0;
  for (Slot& slot : slots) {
    const Literal element = self.read().cast(working);
    slot = {element, initial_count, element.to_double(), element.to_double()};
  }

  const Extents& shape = operands.back().shape();
  std::vector<Cursor> indices;
  for (const Array& index : operands.subspan(1, operands.size() - 2))
    indices.emplace_back(index.broadcast_to(shape));
  Cursor updates(operands.back());
  for (std::int64_t number = 0; number < element_count(shape); ++number) {
    Slot& slot = slots[destination(operation, number, shape, result.shape(), indices)];
    const Literal update = updates.read().cast(working);
    const bool replaces = slot.count == 0 || combine == ir::Combine::overwrite;
    slot.total = replaces ? update
                          : apply_elementwise({.op = ir::folding_op(combine)}, std::array{slot.total, update})
                                .cast(working);
    slot.wide = update.to_double() + (replaces ? -0.0 : slot.wide);
    slot.unbounded = update.to_double() + (replaces ? 0 : slot.unbounded);
    ++slot.count;
  }

  Cursor out(result);
  const bool averages = combine == ir::Combine::mean;
  for (Slot& slot : slots) {
    if (ir::is_long_sum(combine, working, slot.count - initial_count))
      slot.total = Literal::from_double(slot.wide, working);
    out.write(averages && slot.count > 0 ? mean_of(slot) : slot.total);
  }
}

}  // namespace weft::reference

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

// The row-major position in `shape` that update number `update` goes to, if its index is `position`.
std::int64_t destination(std::int64_t update, const Extents& updates, const Extents& shape, int axis,
                         std::int64_t position) {
  std::int64_t offset = 0;
  std::int64_t stride = 1;
  for (auto other = std::ssize(shape) - 1; other >= 0; --other) {
    offset += (other == axis ? position : update % updates[other]) * stride;
    update /= updates[other];
    stride *= shape[other];
  }
  return offset;
}

Literal mean_of(const Slot& slot) {
  const DType dtype = slot.total.dtype;
  if (ir::is_float(dtype) && !std::isfinite(slot.total.to_double()))
    return Literal::from_double(static_cast<double>(slot.unbounded / slot.count), dtype);
  const std::array operands{slot.total, Literal::from_int(slot.count, dtype)};
  return apply_elementwise({.op = ir::is_float(dtype) ? Op::div : Op::floor_divide}, operands).cast(dtype);
}

// The type in which updates are combined.
DType working_type(DType dtype, Op op, ir::Combine combine) {
  const bool needs_range =
      combine == ir::Combine::mean || (combine == ir::Combine::prod && op == Op::scatter_reduce);
  if (ir::is_float(dtype) && needs_range) return f64;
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

  const Extents& shape = operands[2].shape();
  const std::int64_t extent = result.shape()[axis];
  Cursor positions(operands[1].broadcast_to(shape));
  Cursor updates(operands[2]);
  for (std::int64_t number = 0; number < element_count(shape); ++number) {
    const std::int64_t position = positions.read().bits;
    if (position < 0 || position >= extent)
      throw jit::Fault(Op::scatter, operation.origin, position, 1, extent);
    Slot& slot = slots[destination(number, shape, result.shape(), axis, position)];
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

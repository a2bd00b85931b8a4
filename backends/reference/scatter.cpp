#include "backends/reference/scatter.h"

#include <array>

#include "backends/reference/elementwise.h"
#include "ir/scatter.h"
#include "jit/backend.h"

namespace weft::reference {
namespace {

using ir::Literal;
using ir::Op;

// An element of the result, and how many values it combines.
struct Slot {
  Literal total;
  std::int64_t count;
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
  const DType wide = ir::is_float(dtype) || dtype == u64 ? dtype : i64;
  const std::array operands{slot.total.cast(wide), Literal::from_int(slot.count, wide)};
  return apply_elementwise({.op = ir::is_float(dtype) ? Op::div : Op::floor_divide}, operands).cast(dtype);
}

}  // namespace

void scatter(const ir::Operation& operation, std::span<const Array> operands, const Array& result) {
  const auto [axis, combine, include_self, any_order, sorted] = ir::ScatterLayout::of(operation);
  const DType working = ir::is_half(result.dtype()) ? f32 : result.dtype();
  std::vector<Slot> slots(result.size());
  Cursor self(operands[0]);
  for (Slot& slot : slots) slot = {self.read().cast(working), include_self ? 1 : 0};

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
    ++slot.count;
  }

  Cursor out(result);
  for (const Slot& slot : slots)
    out.write(combine == ir::Combine::mean && slot.count > 0 ? mean_of(slot) : slot.total);
}

}  // namespace weft::reference

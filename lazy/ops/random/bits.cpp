#include "lazy/ops/random/bits.h"

#include <weft/create.h>
#include <weft/elementwise.h>

#include <cmath>
#include <cstdint>
#include <numbers>
#include <ranges>

#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft::rng {
namespace {

// Each element's position in row-major order. A sum of one term for each axis, and not one reshaped iota,
// shows a loop that the axes are independent.
Tensor positions_in(const ir::Shape& shape) {
  Tensor positions = zeros({}, u64);
  ir::Shape column;
  ir::Size stride = 1;
  for (const ir::Size& extent : shape | std::views::reverse) {
    column.insert(column.begin(), extent);
    const Tensor iota = lazy::record({.op = ir::Op::iota, .dtype = u64, .sizes = {extent}});
    positions = column.size() == 1 ? iota : positions + lazy::reshape_to(iota, column) * Dim(stride);
    column.front() = 1;
    stride = stride * extent;
  }
  return positions;
}

// 64 random bits for each key and each of `counters`.
Tensor blocks_at(const Key& key, const Tensor& counters) {
  if (bits_of(key).rank() == 0) return threefry(key.bits, counters);
  return threefry(lazy::reshape_to(key.bits, drawn_shape(key, ir::Shape(counters.rank(), 1))), counters);
}

// Box and Muller's transform. It needs no rejection and no table, and its only error is rounding.
Tensor box_muller(const Tensor& radius_words, const Tensor& angle_words) {
  const Tensor radius = sqrt(-2 * log(fine_fraction(radius_words)));
  const double unit = std::numbers::pi * (angle_words.dtype() == i64 ? 0x1p-63 : 0x1p-31);
  return radius * cos(angle_words.to(radius.dtype()) * unit);
}

}  // namespace

const Tensor& bits_of(const Key& key) {
  if (key.bits.dtype() != u64) ir::fail<TypeError>("a key must be u64, but is {}", lazy::describe(key.bits));
  return key.bits;
}

ir::Shape drawn_shape(const Key& key, const ir::Shape& shape) {
  ir::Shape whole = lazy::type_of(bits_of(key)).shape;
  whole.insert(whole.end(), shape.begin(), shape.end());
  return whole;
}

// The two factors are odd and unrelated, so no small seeds or numbers meet, also in a substream of a
// substream.
Key substream(const Key& key, const Operand& number) {
  constexpr std::uint64_t of_key = 0xD1342543DE82EF95;
  constexpr std::uint64_t of_number = 0x9E3779B97F4A7C15;
  return {bits_of(key) * of_key + (lazy::materialize(number, u64) + 1) * of_number};
}

Tensor threefry(const Tensor& keys, const Tensor& counters) {
  return lazy::record({.op = ir::Op::threefry}, {keys, counters});
}

Tensor draw_blocks(const Key& key, const ir::Shape& shape) { return blocks_at(key, positions_in(shape)); }

Tensor high_word(const Tensor& blocks) { return right_shift(blocks, 32).to(u32); }
Tensor low_word(const Tensor& blocks) { return blocks.to(u32); }

void require_floating(DType dtype) {
  if (!ir::is_float(dtype)) ir::fail<TypeError>("draws floats, not {}", ir::name(dtype));
}

Tensor leading_bits(const Tensor& blocks, DType dtype) {
  const int bits = fraction_bits(dtype);
  // A signed word converts faster.
  const Tensor whole = dtype == f64 ? right_shift(blocks, 64 - bits)
                                    : right_shift(high_word(blocks) ^ low_word(blocks), 32 - bits).to(i32);
  return whole.to(lazy::working_type(dtype));
}

Tensor fine_fraction(const Tensor& words) {
  const bool is_wide = words.dtype() == u64;
  return (words.to(is_wide ? f64 : f32) + 0.5) * (is_wide ? 0x1p-64 : 0x1p-32);
}

// The type holds every such fraction exactly, so none rounds up to 1.
Tensor draw_uniform(const Key& key, const ir::Shape& shape, DType dtype) {
  return leading_bits(draw_blocks(key, shape), dtype) * std::ldexp(1.0, -fraction_bits(dtype));
}

Tensor draw_normal(const Key& key, const ir::Shape& shape, DType dtype) {
  const Tensor positions = positions_in(shape);
  if (dtype == f64) {
    const Tensor even = positions + positions;
    return box_muller(blocks_at(key, even), blocks_at(key, even + 1).to(i64));
  }
  const Tensor blocks = blocks_at(key, positions);
  return box_muller(high_word(blocks), low_word(blocks).to(i32));
}

TwoSided draw_two_sided(const Key& key, const ir::Shape& shape, DType dtype) {
  const Tensor blocks = draw_blocks(key, shape);
  return {fine_fraction(dtype == f64 ? blocks : high_word(blocks)) * 0.5, (low_word(blocks) & 1) == 1};
}

}  // namespace weft::rng

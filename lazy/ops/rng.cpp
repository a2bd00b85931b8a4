#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/from_host.h>
#include <weft/move.h>
#include <weft/reduce.h>
#include <weft/rng.h>

#include <cmath>
#include <numbers>
#include <ranges>

#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft::rng {
namespace {

const Tensor& bits_of(const Key& key) {
  if (key.bits.dtype() != u64) ir::fail<TypeError>("a key must be u64, but is {}", lazy::describe(key.bits));
  return key.bits;
}

Tensor threefry(const Tensor& keys, const Tensor& counters) {
  return lazy::record({.op = ir::Op::threefry}, {keys, counters});
}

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
Tensor draw_blocks(const Key& key, const Tensor& counters) {
  ir::Shape shape = lazy::type_of(bits_of(key)).shape;
  if (shape.empty()) return threefry(key.bits, counters);
  shape.insert(shape.end(), counters.rank(), 1);
  return threefry(lazy::reshape_to(key.bits, std::move(shape)), counters);
}

Tensor high_word(const Tensor& blocks) { return right_shift(blocks, 32).to(u32); }
Tensor low_word(const Tensor& blocks) { return blocks.to(u32); }

void require_floating(DType dtype) {
  if (!ir::is_float(dtype)) ir::fail<TypeError>("draws floats, not {}", ir::name(dtype));
}

int fraction_bits(DType dtype) { return dtype == f64 ? 52 : dtype == f32 ? 23 : dtype == f16 ? 10 : 7; }

// The leading bits of each of `blocks` that uniform takes for `dtype`, as a whole number in its working type.
Tensor leading_bits(const Tensor& blocks, DType dtype) {
  const int bits = fraction_bits(dtype);
  // A signed word converts faster.
  const Tensor whole = dtype == f64 ? right_shift(blocks, 64 - bits)
                                    : right_shift(high_word(blocks) ^ low_word(blocks), 32 - bits).to(i32);
  return whole.to(lazy::working_type(dtype));
}

// From u32 or u64, a fraction in (0, 1] of f32 or f64. Unlike uniform's, these get finer toward 0, which is
// where a logarithm of them makes a distribution's tail.
Tensor fine_fraction(const Tensor& words) {
  const bool is_wide = words.dtype() == u64;
  return (words.to(is_wide ? f64 : f32) + 0.5) * (is_wide ? 0x1p-64 : 0x1p-32);
}

// Box and Muller's transform. It needs no rejection and no table, and its only error is rounding.
Tensor box_muller(const Tensor& radius_words, const Tensor& angle_words) {
  const Tensor radius = sqrt(-2 * log(fine_fraction(radius_words)));
  const double unit = std::numbers::pi * (angle_words.dtype() == i64 ? 0x1p-63 : 0x1p-31);
  return radius * cos(angle_words.to(radius.dtype()) * unit);
}

}  // namespace

Key key(std::uint64_t seed) { return {tensor(std::vector{seed}, Shape())}; }

std::pair<Key, Key> split(const Key& key, SourceLine line) {
  const ir::CallSite site("split", line);
  return {fold_in(key, 0), fold_in(key, 1)};
}

Key split(const Key& key, const Dim& count, SourceLine line) {
  const ir::CallSite site("split", line);
  return {draw_blocks(key, positions_in({lazy::checked_count(count, "the count")}))};
}

Key fold_in(const Key& key, const Operand& counter) {
  const ir::CallSite site("fold_in", counter.line);
  const Tensor counters = lazy::materialize(counter, lazy::dtype_of(counter));
  if (!ir::is_integer(counters.dtype()))
    ir::fail<TypeError>("the counter must be an integer, but is {}", lazy::describe(counters));
  return {threefry(bits_of(key), counters.to(u64))};
}

Tensor uniform(const Key& key, const Shape& shape, DType dtype, SourceLine line) {
  const ir::CallSite site("uniform", line);
  require_floating(dtype);
  const Tensor blocks = draw_blocks(key, positions_in(lazy::checked_shape(shape)));
  // The type holds every such fraction exactly, so none rounds up to 1.
  return (leading_bits(blocks, dtype) * std::ldexp(1.0, -fraction_bits(dtype))).to(dtype);
}

Tensor normal(const Key& key, const Shape& shape, DType dtype, SourceLine line) {
  const ir::CallSite site("normal", line);
  require_floating(dtype);
  const Tensor positions = positions_in(lazy::checked_shape(shape));
  if (dtype == f64) {
    const Tensor even = positions + positions;
    return box_muller(draw_blocks(key, even), draw_blocks(key, even + 1).to(i64));
  }
  const Tensor blocks = draw_blocks(key, positions);
  return box_muller(high_word(blocks), low_word(blocks).to(i32)).to(dtype);
}

Tensor bernoulli(const Key& key, const Operand& probability) {
  const ir::CallSite site("bernoulli", probability.line);
  return bernoulli(key, probability, lazy::materialize(probability, lazy::dtype_of(probability)).shape());
}

Tensor bernoulli(const Key& key, const Operand& probability, const Shape& shape) {
  const ir::CallSite site("bernoulli", probability.line);
  const DType dtype = lazy::dtype_of(probability) == f64 ? f64 : f32;
  const Tensor thresholds = lazy::fill(probability, dtype, lazy::checked_shape(shape));
  const Tensor blocks = draw_blocks(key, positions_in(lazy::type_of(thresholds).shape));
  // This is uniform < probability, but where the two lie in one of uniform's steps, its spare bits decide.
  const int bits = fraction_bits(dtype);
  const Tensor steps_above = thresholds * std::ldexp(1.0, bits) - leading_bits(blocks, dtype);
  return fine_fraction(dtype == f64 ? left_shift(blocks, bits) : high_word(blocks)) <= steps_above;
}

Tensor categorical(const Key& key, TensorRef logits, Axis axis) {
  const ir::CallSite site("categorical", logits.line);
  const int from_end = lazy::normalize_axis(axis, logits->rank()) - logits->rank();
  const DType dtype = logits->dtype() == f64 ? f64 : f32;
  const Tensor blocks = draw_blocks(key, positions_in(lazy::type_of(logits).shape));
  // Each category waits an exponential time at its own rate, and the first wins. A rare one wins by a short
  // wait, so the fine end of the fraction makes those. A fraction of 1 would wait for ever.
  const double below_one = 1 - std::ldexp(1.0, -fraction_bits(dtype));
  const Tensor fractions = dtype == f64
                               ? fine_fraction(blocks)
                               : (high_word(blocks).to(f32) + fine_fraction(low_word(blocks))) * 0x1p-32;
  const Tensor waits = -log1p(-minimum(fractions, below_one));
  // Beside a large logit the wait would be rounded away. An infinite one has no difference from itself.
  const Tensor exact = logits->to(ir::is_float(logits->dtype()) ? dtype : f64);
  const Tensor greatest = max(exact, from_end, keepdims);
  return argmax(where(exact == greatest, 0, exact - greatest).to(dtype) - log(waits), from_end);
}

}  // namespace weft::rng

#include <weft/bitcast.h>
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/from_host.h>
#include <weft/move.h>
#include <weft/reduce.h>
#include <weft/rng.h>

#include <cmath>

#include "lazy/ops/arguments.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/random/bits.h"

namespace weft::rng {

Key key(std::uint64_t seed) { return {tensor(std::vector{seed}, Shape())}; }

std::pair<Key, Key> split(const Key& key, SourceLine line) {
  const ir::CallSite site("split", line);
  return {fold_in(key, 0), fold_in(key, 1)};
}

Key split(const Key& key, const Dim& count, SourceLine line) {
  const ir::CallSite site("split", line);
  return {draw_blocks(key, {lazy::checked_count(count, "the count")})};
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
  return draw_uniform(key, lazy::checked_shape(shape), dtype).to(dtype);
}

Tensor normal(const Key& key, const Shape& shape, DType dtype, SourceLine line) {
  const ir::CallSite site("normal", line);
  if (ir::is_complex(dtype)) {
    ir::Shape pairs = lazy::checked_shape(shape);
    pairs.emplace_back(2);
    return bitcast(draw_normal(key, pairs, ir::real_type(dtype)) * std::sqrt(0.5), dtype);
  }
  require_floating(dtype);
  return draw_normal(key, lazy::checked_shape(shape), dtype).to(dtype);
}

Tensor bernoulli(const Key& key, const Operand& probability) {
  const ir::CallSite site("bernoulli", probability.line);
  return bernoulli(key, probability, lazy::materialize(probability, lazy::dtype_of(probability)).shape());
}

Tensor bernoulli(const Key& key, const Operand& probability, const Shape& shape) {
  const ir::CallSite site("bernoulli", probability.line);
  const DType dtype = lazy::dtype_of(probability) == f64 ? f64 : f32;
  const Tensor thresholds = lazy::fill(probability, dtype, lazy::checked_shape(shape));
  const Tensor blocks = draw_blocks(key, lazy::type_of(thresholds).shape);
  // This is uniform < probability, but where the two lie in one of uniform's steps, its spare bits decide.
  const int bits = fraction_bits(dtype);
  const Tensor steps_above = thresholds * std::ldexp(1.0, bits) - leading_bits(blocks, dtype);
  return fine_fraction(dtype == f64 ? left_shift(blocks, bits) : high_word(blocks)) <= steps_above;
}

Tensor categorical(const Key& key, TensorRef logits, Axis axis) {
  const ir::CallSite site("categorical", logits.line);
  const int from_end = lazy::normalize_axis(axis, logits->rank()) - logits->rank();
  const DType dtype = logits->dtype() == f64 ? f64 : f32;
  const Tensor blocks = draw_blocks(key, lazy::type_of(logits).shape);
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

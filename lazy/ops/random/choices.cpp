// Integers, permutations and choices.
#include <weft/create.h>
#include <weft/distributions.h>
#include <weft/elementwise.h>
#include <weft/grad.h>
#include <weft/index.h>
#include <weft/move.h>
#include <weft/prefix.h>
#include <weft/reduce.h>
#include <weft/search.h>
#include <weft/sort.h>

#include <algorithm>
#include <limits>

#include "lazy/ops/random/sampling.h"
#include "lazy/ops/views.h"

namespace weft::rng {
namespace {

// The upper 64 bits of a product of u64.
Tensor upper_product(const Tensor& a, const Tensor& b) {
  const auto low = [](const Tensor& x) { return x & 0xffff'ffffU; };
  const auto high = [](const Tensor& x) { return right_shift(x, 32); };
  const Tensor cross = high(a) * low(b) + high(low(a) * low(b));
  return high(a) * high(b) + high(cross) + high(low(a) * high(b) + low(cross));
}

// The u64 `count` times a fraction of 128 bits, rounded down. No two results differ in probability by more
// than one part in 2^64.
Tensor draw_below(const Key& key, const ir::Shape& shape, const Tensor& count) {
  const Tensor leading = draw_blocks(substream(key, 0), shape);
  const Tensor spill = upper_product(count, draw_blocks(substream(key, 1), shape));
  return upper_product(count, leading) + (count * leading + spill < spill).to(u64);
}

// A bound of randint as i64 or u64, within the range of `dtype` or `slack` above it.
Tensor integer_bound(const Operand& bound, DType dtype, int slack) {
  const DType given = lazy::dtype_of(bound);
  if (!ir::is_integral(given)) ir::fail<TypeError>("a bound must be an integer, not {}", ir::name(given));
  if (dtype == u64)
    return given == u64 ? as_parameter(bound, u64) : maximum(as_parameter(bound, i64), 0).to(u64);
  const std::int64_t most = ir::highest(dtype).bits + (dtype == i64 ? 0 : slack);
  return given == u64 ? minimum(as_parameter(bound, u64), most).to(i64)
                      : clip(as_parameter(bound, i64), ir::lowest(dtype).bits, most);
}

// The first `count` positions in the order of `ranks` along their last axis.
Tensor first_by_rank(const Tensor& ranks, const ir::Size& count) {
  return lazy::record({.op = ir::Op::argsort, .ints = {ranks.rank() - 1, 0}, .sizes = {count}}, {ranks});
}

// The slices of `x` at `positions` along `axis`, with the axes of the key in front.
Tensor take_drawn(const Key& key, const Tensor& x, int axis, const Tensor& positions) {
  const Tensor taken = take(x, positions, axis);
  lazy::AxisList order = lazy::all_axes(taken.rank());
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + key.bits.rank());
  return lazy::permute(taken, std::move(order));
}

// Each is at most 1, so that their sum is in range. All are NaN unless they are valid.
Tensor checked_weights(const Tensor& p, const ir::Size& count) {
  if (p.rank() != 1 || !lazy::guards().equal(lazy::type_of(p).shape.front(), count))
    ir::fail<ShapeError>("p is {}, but there are {} candidates", lazy::describe(p), count.value());
  const Tensor weights = stop_gradient(as_parameter(p, f64));
  const Tensor usable =
      where((weights >= 0) & isfinite(weights), weights, std::numeric_limits<double>::quiet_NaN());
  return weights / lazy::record({.op = ir::Op::reduce_max, .ints = {0}}, {usable});
}

// Where the weights allow no draw, the position is `count`, which a lookup refuses.
Tensor choose_positions(const Key& key, const ir::Size& count, const Shape& shape,
                        const ChoiceOptions& options) {
  const ir::Shape extents = lazy::checked_shape(shape);
  const ir::Size draws = ir::product(extents);
  if (options.replace ? !lazy::guards().at_most(1, count) && !lazy::guards().equal(draws, 0)
                      : !lazy::guards().at_most(draws, count))
    ir::fail<ShapeError>("cannot draw {} of {} candidates", draws.value(), count.value());
  const auto in_shape = [&](const Tensor& flat) { return lazy::reshape_to(flat, drawn_shape(key, extents)); };
  if (!options.p) {
    return options.replace ? draw_below(key, extents, as_parameter(Dim(count), u64)).to(i64)
                           : in_shape(first_by_rank(draw_blocks(key, {count}), draws));
  }
  const Tensor weights = checked_weights(*options.p, count);
  if (options.replace) {
    const Tensor totals = cumsum(weights, 0);
    const Tensor total = lazy::record({.op = ir::Op::reduce_max, .ints = {0}}, {totals});
    return where(total > 0,
                 searchsorted(totals, draw_uniform(key, extents, f64) * total, {.side = SearchSide::right}),
                 Dim(count));
  }
  // Each candidate waits an exponential time at the rate of its weight, and they are drawn as they arrive.
  const Tensor arrivals = log(exponential_quantile(draw_two_sided(key, {count}, f64))) - log(weights);
  return in_shape(where(sum(weights > 0) >= Dim(draws), first_by_rank(arrivals, draws), Dim(count)));
}

}  // namespace

Tensor randint(const Key& key, const Shape& shape, const Operand& low, const Operand& high, DType dtype) {
  const ir::CallSite site("randint", low.line);
  if (!ir::is_integer(dtype)) ir::fail<TypeError>("draws integers, not {}", ir::name(dtype));
  const ir::Shape extents = sample_shape(shape, {shape_of(low), shape_of(high)});
  const Tensor first = integer_bound(low, dtype, 0);
  const Tensor end = integer_bound(high, dtype, 1);
  const auto least = lazy::literal_of(low);
  const auto beyond = lazy::literal_of(high);
  if (least && beyond && least->bits >= beyond->bits && least->dtype != u64 && beyond->dtype != u64)
    ir::fail<ValueError>("no integer lies from {} up to {}", least->bits, beyond->bits);
  return (first.to(u64) + draw_below(key, extents, where(first < end, end - first, 0).to(u64))).to(dtype);
}

Tensor permutation(const Key& key, const Dim& count, SourceLine line) {
  const ir::CallSite site("permutation", line);
  return argsort(draw_blocks(key, {lazy::checked_count(count, "the count")}));
}

Tensor permutation(const Key& key, TensorRef x, Axis axis, PermutationOptions options) {
  const ir::CallSite site("permutation", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  const ir::Shape& shape = lazy::type_of(x).shape;
  if (!options.independent) return take_drawn(key, x, along, permutation(key, Dim(shape[along])));
  const int from_end = along - x->rank();
  return gather(lazy::stretch_to(x, drawn_shape(key, shape)), from_end,
                argsort(draw_blocks(key, shape), from_end));
}

Tensor choice(const Key& key, const Dim& count, const Shape& shape, const ChoiceOptions& options,
              SourceLine line) {
  const ir::CallSite site("choice", line);
  const Tensor positions = choose_positions(key, lazy::checked_count(count, "the count"), shape, options);
  return options.p ? take(arange(count, i64), positions) : positions;
}

Tensor choice(const Key& key, TensorRef x, const Shape& shape, const ChoiceOptions& options) {
  const ir::CallSite site("choice", x.line);
  const int along = lazy::normalize_axis(options.axis, x->rank());
  return take_drawn(key, x, along, choose_positions(key, lazy::type_of(x).shape[along], shape, options));
}

}  // namespace weft::rng

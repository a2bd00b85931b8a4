// Counting is a scatter into the bins and a spare one, which takes all that is left out.
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/grid.h>
#include <weft/move.h>
#include <weft/scatter.h>
#include <weft/search.h>
#include <weft/statistics.h>

#include <cmath>
#include <limits>

#include "lazy/ops/promote.h"
#include "lazy/ops/reduced.h"
#include "lazy/ops/vectors.h"

namespace weft {
namespace {

Tensor nonzero_elements(const Tensor& x, const lazy::AxisList& axes) { return sum(x.to(bool_), axes); }

// The weights, or ones, in the type that `sum` gives for them.
Tensor increments(const Tensor& x, const std::optional<Tensor>& weights) {
  if (!weights) return ones({x.size()}, i64);
  lazy::require_shape_of(x, *weights, "the weights");
  const DType own = weights->dtype();
  return flatten(ir::is_integral(own) && own != u64 ? weights->to(i64) : *weights);
}

// `bin` is `bins` for what is left out.
Tensor totals_by_bin(const Tensor& bin, const Dim& bins, const Tensor& amounts) {
  return lazy::narrow(segment_reduce(amounts, bin, bins + 1, Reduce::sum), 0, 0, bins.expression());
}

std::pair<Tensor, Tensor> finish_histogram(const Tensor& x, const Tensor& bin, const Tensor& edges,
                                           const HistogramOptions& options) {
  const Tensor totals = totals_by_bin(bin, edges.shape(0) - 1, increments(x, options.weights));
  if (!options.density) return {totals, edges};
  const bool counts_are_weak = ir::is_integral(totals.dtype()) && lazy::is_weak(x) && lazy::is_weak(edges);
  const Tensor exact = counts_are_weak ? lazy::convert_operand(totals, f64, true)
                                       : totals.to(ir::is_complex(totals.dtype()) ? c128 : f64);
  const DType dtype = lazy::float_type(lazy::Meeting{totals, edges}.dtype());
  return {(exact / diff(edges.to(f64)) / sum(exact)).to(dtype), edges};
}

// The outer edges of equal bins, in f64. They do not coincide.
std::pair<Tensor, Tensor> outer_edges(const Tensor& samples, const HistogramOptions& options) {
  const auto apart = [](const Tensor& low, const Tensor& high) {
    return std::pair{where(low == high, low - 0.5, low), where(low == high, high + 0.5, high)};
  };
  if (options.range) {
    const auto& [low, high] = *options.range;
    for (const Operand& end : {low, high}) {
      lazy::require_scalar(end, "an end of the range");
      if (const auto number = lazy::literal_of(end); number && !std::isfinite(number->to_double()))
        ir::fail<ValueError>("the range must be finite, but ends at {}", number->to_double());
    }
    if (const auto first = lazy::literal_of(low), last = lazy::literal_of(high);
        first && last && first->to_double() > last->to_double())
      ir::fail<ValueError>("the range must ascend, but is from {} to {}", first->to_double(),
                           last->to_double());
    return apart(lazy::convert_operand(low, f64, false), lazy::convert_operand(high, f64, false));
  }
  const auto extreme = [&](ir::Op op, double neutral) {
    return lazy::record({.op = op, .ints = {0}}, {where(isfinite(samples), samples, neutral)});
  };
  const Tensor low = extreme(ir::Op::reduce_min, std::numeric_limits<double>::infinity());
  const Tensor high = extreme(ir::Op::reduce_max, -std::numeric_limits<double>::infinity());
  return apart(where(low > high, 0, low), where(low > high, 1, high));
}

}  // namespace

WEFT_REDUCE_BY(count_nonzero, nonzero_elements)

Tensor bincount(TensorRef x, const Dim& length, const std::optional<Tensor>& weights) {
  const ir::CallSite site("bincount", x.line);
  lazy::require_vector(x, "the integers");
  if (!ir::is_integral(x->dtype())) ir::fail<TypeError>("needs integers, but got {}", lazy::describe(x));
  lazy::checked_count(length, "the length");
  const Tensor bin = minimum(x->dtype() == u64 ? x.tensor : x->to(i64), length);
  return totals_by_bin(bin, length, increments(x, weights));
}

std::pair<Tensor, Tensor> histogram(TensorRef x, const Dim& bins, const HistogramOptions& options) {
  const ir::CallSite site("histogram", x.line);
  if (bins < 1) ir::fail<ValueError>("needs 1 bin or more, but got {}", bins.value());
  const DType dtype = ir::is_integral(x->dtype()) ? f64 : lazy::working_type(x->dtype());
  const bool is_weak = lazy::is_weak(x) && !ir::is_integral(x->dtype());
  const Tensor samples = lazy::convert_operand(flatten(x), dtype, is_weak);
  const auto [first, last] = outer_edges(samples, options);
  // Halved, any two finite ends have a finite distance.
  const Tensor unit = where(isinf((last - first).to(dtype)), 0.5, ones({}, dtype));
  const Tensor low = first * unit;
  const Tensor high = last * unit;
  // Rounded as NumPy's are, since data often lie on them. A `where` keeps the product from fusing with the
  // sum.
  const Tensor number = arange(bins + 1);
  const Tensor offset = where(number == 0, 0, number.to(low.dtype()) * ((high - low) / bins));
  const Tensor edges =
      lazy::convert_operand(where(number == bins, high, offset + low), dtype, is_weak) / unit;

  // The quotient may miss by one, and the edges decide.
  const Tensor share = (samples * unit - low.to(dtype)) / (high - low).to(dtype);
  const Tensor guess = clip((share * bins).to(i64), 0, bins - 1);
  const Tensor bin = guess - (samples < lazy::looked_up(edges, guess)) +
                     ((samples >= lazy::looked_up(edges, guess + 1)) & (guess < bins - 1));
  const Tensor is_inside = (samples >= edges[0]) & (samples <= edges[-1]);
  return finish_histogram(x, where(is_inside, bin, bins), edges, options);
}

std::pair<Tensor, Tensor> histogram(TensorRef x, const Tensor& edges, const HistogramOptions& options) {
  const ir::CallSite site("histogram", x.line);
  lazy::require_vector(edges, "the edges");
  if (edges.shape(0) < 2) ir::fail<ShapeError>("needs 2 edges or more, but got {}", lazy::describe(edges));
  if (options.range) ir::fail<ValueError>("takes edges or a range, but got both");
  const Tensor samples = flatten(x);
  const Tensor bin = searchsorted(edges[Range{1, -1}], samples, {.side = SearchSide::right});
  const Tensor is_inside = (samples >= edges[0]) & (samples <= edges[-1]);
  return finish_histogram(x, where(is_inside, bin, edges.shape(0) - 1), lazy::unchanged(edges), options);
}

}  // namespace weft

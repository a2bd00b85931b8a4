// A quantile lies between two elements. Their positions are found without derivatives, and then they are
// looked up, so a gradient reaches those two alone.
#include <weft/bitcast.h>
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/move.h>
#include <weft/scan.h>
#include <weft/sort.h>
#include <weft/statistics.h>

#include <limits>
#include <utility>

#include "lazy/ops/promote.h"
#include "lazy/ops/reduced.h"
#include "lazy/ops/vectors.h"

namespace weft {
namespace {

using Neighbours = std::pair<Tensor, Tensor>;

// For more quantiles than this, one sort costs less than a selection for each.
constexpr std::int64_t most_selected_quantiles = 4;

bool picks_an_element(QuantileMethod method) { return method >= QuantileMethod::lower; }

// Where the quantile `q` lies among `n` sorted elements, counted from 0. All are f64. The definitions are
// those of Hyndman and Fan, and NumPy's four variants of the linear one.
Tensor fractional_rank(const Tensor& q, const Tensor& n, QuantileMethod method, bool q_was_f32) {
  // Times 10, the f32 nearest to 0.9 must give 9, and not fall short of that step.
  const auto steps = [&](const Tensor& count) {
    const Tensor product = count * q;
    return q_was_f32 ? where(product < 0x1p22, product.to(f32).to(f64), product) : product;
  };
  const auto plotted = [&](double alpha) { return n * q + (alpha + q * (1 - 2 * alpha)) - 1; };
  using enum QuantileMethod;
  // clang-format off
  switch (method) {
    case linear:                    return (n - 1) * q;
    case midpoint:                  return (floor(steps(n - 1)) + ceil(steps(n - 1))) / 2;
    case averaged_inverted_cdf:     return (floor(steps(n)) + ceil(steps(n)) - 1) / 2;
    case interpolated_inverted_cdf: return n * q - 1;
    case hazen:                     return plotted(0.5);
    case weibull:                   return plotted(0);
    case median_unbiased:           return plotted(1.0 / 3);
    case normal_unbiased:           return plotted(3.0 / 8);
    case lower:                     return floor(steps(n - 1));
    case higher:                    return ceil(steps(n - 1));
    case nearest:                   return round(steps(n - 1));
    case inverted_cdf:              return ceil(steps(n)) - 1;
    case closest_observation:       return round(steps(n)) - 1;
  }
  // clang-format on
  ir::fail<ValueError>("{} is not a QuantileMethod", static_cast<int>(method));
}

Tensor along_last_axis(ir::Op op, const Tensor& x) {
  return lazy::record({.op = op, .ints = {x.rank() - 1}}, {x});
}

Tensor picked_from_rows(const Tensor& rows, const Tensor& positions) {
  return lazy::record({.op = ir::Op::gather, .ints = {rows.rank() - 1, 0}}, {rows, positions});
}

// Integers that are ordered as `x` is, with NaN last.
Tensor ordering_keys(const Tensor& x) {
  if (ir::is_integral(x.dtype())) return x.dtype() == bool_ ? x.to(u8) : x;
  const DType dtype = x.dtype() == f64 ? i64 : i32;
  const Tensor greatest = lazy::record(ir::highest(dtype));
  const Tensor bits = bitcast(lazy::without_derivative(x).to(lazy::working_type(x.dtype())), dtype);
  return where(isnan(x), greatest, where(bits < 0, bits ^ greatest, bits));
}

// The positions in `rows` of the elements with the given `ranks`, which differ by 1 at most. A key is found
// bit by bit, each by a count of the keys below it. That takes linear time, in lanes, whatever the data.
Neighbours select_ranks(const Tensor& rows, const Neighbours& ranks) {
  const Tensor keys = unsqueeze(ordering_keys(rows), -2);
  const DType dtype = keys.dtype();
  const DType counter = rows.shape(-1) <= std::numeric_limits<std::int32_t>::max() ? i32 : i64;
  const auto count = [&](const Tensor& flags) {
    return along_last_axis(ir::Op::reduce_sum, flags.to(counter));
  };
  const Tensor wanted = ranks.first.to(counter);
  const auto try_bit = [&](const Tensor& key, const Tensor& place) {
    const Tensor raised = key + left_shift(1, place);
    return where(count(keys < unsqueeze(raised, -1)) <= wanted, raised, key);
  };
  const Tensor first =
      unsqueeze(fold(try_bit, broadcast_to(lazy::record(ir::lowest(dtype)), wanted.shape()),
                     arange(8 * ir::byte_width(dtype), dtype), {.reverse = true}, ir::CallSite::line()),
                -1);
  const Tensor next =
      along_last_axis(ir::Op::reduce_min, where(keys > first, keys, lazy::record(ir::highest(dtype))));
  const Tensor second = where(unsqueeze(count(keys <= first) > ranks.second, -1), first, unsqueeze(next, -1));
  const Tensor position = arange(rows.shape(-1), counter);
  const Tensor beyond = full({}, rows.shape(-1), counter);
  return {
      minimum(along_last_axis(ir::Op::reduce_min, where(keys == first, position, beyond)), beyond).to(i64),
      maximum(along_last_axis(ir::Op::reduce_max, where(keys == second, position, 0)), 0).to(i64)};
}

Neighbours sort_for_ranks(const Tensor& rows, const Neighbours& ranks) {
  const Tensor order = pad(argsort(rows), -1, 0, 1);
  return {picked_from_rows(order, ranks.first), picked_from_rows(order, ranks.second)};
}

// Exact at both ends. Beside an infinity it gives the limit, where the usual formula would give NaN.
Tensor between_elements(const Tensor& a, const Tensor& b, const Tensor& share) {
  const Tensor gap = b - a;
  const Tensor usual = where(share < 0.5, a + gap * share, b - gap * (1 - share));
  return where(isfinite(gap), usual, where(share == 0, a, where(share == 1, b, a * (1 - share) + b * share)));
}

// The formula of all four public functions.
struct Quantiles {
  Tensor operator()(const Tensor& x, const lazy::AxisList& axes) const {
    if (const auto number = lazy::literal_of(q);
        number && !(number->to_double() >= 0 && number->to_double() <= 1))
      ir::fail<ValueError>("q must lie in [0, 1], but is {}", number->to_double());
    if (ir::is_complex(x.dtype())) ir::fail<TypeError>("{} has no order", lazy::describe(x));
    const Tensor moved = lazy::move_to_end(x, axes);
    const Tensor rows = axes.empty() ? unsqueeze(moved, -1) : flatten(moved, -std::ssize(axes));
    const Tensor shares = lazy::convert_operand(q, f64, false);
    const Tensor found = moveaxis(of_rows(rows, flatten(shares)), -1, 0);
    ir::Shape shape = lazy::type_of(shares).shape;
    shape.insert(shape.end(), lazy::type_of(found).shape.begin() + 1, lazy::type_of(found).shape.end());
    return lazy::reshape_to(found, std::move(shape));
  }

  // From [..., n] and [count] to [..., count].
  [[nodiscard]] Tensor of_rows(const Tensor& rows, const Tensor& shares) const {
    const Dim length = rows.shape(-1);
    const Tensor numbers = length - sum(isnan(rows), -1, keepdims);
    const Tensor n = lazy::convert_operand(numbers, f64, false);
    const Tensor is_share = (shares >= 0) & (shares <= 1);
    const bool q_was_f32 = lazy::dtype_of(q) == f32 && (q.tensor() == nullptr || !lazy::is_weak(q));
    const Tensor unbounded = fractional_rank(where(is_share, shares, shares > 1), n, method, q_was_f32);
    const Tensor last = maximum(n - 1, 0);
    const Tensor rank = where(unbounded < 0, 0, where(unbounded > last, last, unbounded));
    // The last element counts as the upper one, so that there is a slope in q up to 1.
    const Tensor lower = picks_an_element(method) ? rank : minimum(floor(rank), maximum(last - 1, 0));
    const Neighbours ranks{lower.to(i64), minimum(lower + 1, last).to(i64)};
    const bool are_few = ir::provably_at_most(shares.shape(0).expression(), most_selected_quantiles);
    const auto [first, second] = (are_few ? select_ranks : sort_for_ranks)(rows, ranks);

    const Tensor padded = pad(rows, -1, 0, 1);  // So that there is something to read in an empty row.
    const Tensor is_defined = is_share & (numbers > 0) & (skips_nan | (numbers == length));
    constexpr double undefined = std::numeric_limits<double>::quiet_NaN();
    if (!picks_an_element(method)) {
      // The elements alone decide whether the result is weak.
      const Tensor share = lazy::convert_operand(rank - lower, f64, lazy::is_weak(rows));
      const Tensor value = between_elements(picked_from_rows(padded, first).to(f64),
                                            picked_from_rows(padded, second).to(f64), share);
      return where(is_defined, value, undefined).to(lazy::float_type(rows.dtype()));
    }
    if (!ir::is_integral(rows.dtype())) return where(is_defined, picked_from_rows(padded, first), undefined);
    if (length < 1) ir::fail<ShapeError>("there is no element to pick from {}", lazy::describe(rows));
    return picked_from_rows(rows, first);
  }

  Operand q;
  QuantileMethod method;
  bool skips_nan;
};

}  // namespace

WEFT_REDUCE_BY(median, (Quantiles{0.5, QuantileMethod::linear, false}))
WEFT_REDUCE_BY(nanmedian, (Quantiles{0.5, QuantileMethod::linear, true}))

Tensor quantile(TensorRef x, const Operand& q, QuantileMethod method) {
  return lazy::reduce_by("quantile", x, nullptr, false, Quantiles{q, method, false});
}
Tensor quantile(TensorRef x, const Operand& q, const Axes& axes, QuantileMethod method) {
  return lazy::reduce_by("quantile", x, &axes, false, Quantiles{q, method, false});
}
Tensor quantile(TensorRef x, const Operand& q, const Axes& axes, KeepDims, QuantileMethod method) {
  return lazy::reduce_by("quantile", x, &axes, true, Quantiles{q, method, false});
}

Tensor nanquantile(TensorRef x, const Operand& q, QuantileMethod method) {
  return lazy::reduce_by("nanquantile", x, nullptr, false, Quantiles{q, method, true});
}
Tensor nanquantile(TensorRef x, const Operand& q, const Axes& axes, QuantileMethod method) {
  return lazy::reduce_by("nanquantile", x, &axes, false, Quantiles{q, method, true});
}
Tensor nanquantile(TensorRef x, const Operand& q, const Axes& axes, KeepDims, QuantileMethod method) {
  return lazy::reduce_by("nanquantile", x, &axes, true, Quantiles{q, method, true});
}

}  // namespace weft

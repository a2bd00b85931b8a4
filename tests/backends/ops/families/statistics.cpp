#include <weft/weft.h>

#include "tests/backends/ops/family.h"

namespace weft::testing::statistics_cases {
namespace {

// Positions that ascend by 1 to 5 from 0.
Tensor ascending(const Tensor& x) { return cumsum(abs(x) + 1, 0) - abs(x[0]) - 1; }

Tensors counts_and_edges(const std::pair<Tensor, Tensor>& histogram) {
  return {histogram.first, histogram.second};
}

// clang-format off
const Family family{
  {"median",      "term[m,n]",          {f32, u8, i64, bf16, f64}, relative, OP(median(x, 1), nanmedian(x, 0, keepdims))},
  {"quantile",    "term[m,n] positive[k]", wide, relative, OP(quantile(x, y, 1), nanquantile(x, y, QuantileMethod::hazen))},
  {"quantile_pick", "wild[n+1]",        {f32, bool_, i8, u64}, value, OP(quantile(x, 0.3, QuantileMethod::nearest))},
  {"nan_sums",    "term[m,n]",          {f32, f16, i32}, relative, OP(nansum(x, 1), nanmean(x, 0), nanvar(x, 1), nanstd(x, Ddof{1}), count_nonzero(x, 1))},
  {"nan_running", "factor[n]",          {f32}, value, OP(nanprod(x), nancumsum(x, 0), nancumprod(x, 0))},
  {"nan_extremes", "wild[m,n]",         plain, value, OP(nanmax(x, 1), nanmin(x), nanargmax(x, 0), nanargmin(x, 1)), refuses_empty},
  {"cov",         "mild[m,n] positive[n]", {f64}, factorised, OP(cov(x), cov(x, {.ddof = 0, .aweights = y + 1}))},
  {"corrcoef",    "positive[n,m]",      {f64}, factorised, OP(corrcoef(x, {.rowvar = false}))},
  {"histogram",   "term[n] flag[k+1]",  plain, value, OP(counts_and_edges(histogram(x, y.shape(0))))},
  {"histogram_edges", "term[n] mild[k+1] mild[n]", {f32}, value,
   OP(histogram(x, ascending(concatenate({y, y})) - 3, {.weights = z}).first, bincount(abs(x).to(u8), y.shape(0), z))},
  {"searchsorted", "wild[n] wild[m,k]", {f32, u64, f16}, value, OP(searchsorted(sort(x), y), searchsorted(x, y, {SearchSide::right, argsort(x)}))},
  {"isin",        "term[n] term[k]",    {f32, bool_}, value, OP(isin(x, y))},
  {"interp",      "mild[k] mild[n+1] mild[n+1]", wide, relative, OP(interp(x * 3, ascending(y), z))},
  {"diff",        "mild[m,n] mild[n]",  plain, value, OP(diff(x, {.n = 2}), diff(x, {.axis = 0, .prepend = 1}), trapezoid(x, y))},
  {"meshgrid",    "wild[m] wild[n]",    {f32}, bits, OP(meshgrid(x, y).first, meshgrid({x, y, x}, {Indexing::ij})[1])},
  {"pad_modes",   "wild[n+1] flag[k]",  {f32, bool_}, bits,
   OP(pad(x, 0, y.shape(0), 2, PadMode::edge), pad(x, 0, 3, y.shape(0), PadMode::reflect),
      pad(x, 0, y.shape(0), 0, PadMode::symmetric), pad(x, 0, 1, y.shape(0), PadMode::wrap))},
  {"sliding_window_view", "wild[n+1,m] flag[k+1]", {f32}, bits,
   OP(sliding_window_view(pad(x, 0, 0, 2 * y.shape(0)), y.shape(0), 0, {.stride = 3, .dilation = 2}))},
  {"convolve",    "term[n+1] term[k+1]", plain, value,
   OP(convolve(concatenate({x, y}), y), correlate(y, concatenate({x, y}), ConvolveMode::same))},
};
// clang-format on

}  // namespace
}  // namespace weft::testing::statistics_cases

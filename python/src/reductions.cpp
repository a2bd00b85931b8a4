#include <weft/prefix.h>
#include <weft/reduce.h>
#include <weft/statistics.h>

#include <numeric>
#include <optional>
#include <vector>

#include "python/src/define.h"

namespace weft::python {

template <>
inline constexpr auto keywords<CovOptions> =
    std::tuple{Keyword{"rowvar", &CovOptions::rowvar}, Keyword{"ddof", &CovOptions::ddof},
               Keyword{"fweights", &CovOptions::fweights}, Keyword{"aweights", &CovOptions::aweights}};
template <>
inline constexpr auto keywords<CorrcoefOptions> = std::tuple{Keyword{"rowvar", &CorrcoefOptions::rowvar}};
template <>
inline constexpr auto keywords<HistogramOptions> =
    std::tuple{Keyword{"range", &HistogramOptions::range}, Keyword{"weights", &HistogramOptions::weights},
               Keyword{"density", &HistogramOptions::density}};

namespace {

using SomeAxes = std::optional<Axes>;

Axes given_or_all(const SomeAxes& axes, TensorRef x) {
  if (axes) return *axes;
  std::vector<int> all(x->rank(x.line));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

// Each of these makes one function of the forms of a reduction, and is given its name once for each.
template <Tensor (*dropping)(TensorRef, const Axes&), Tensor (*keeping)(TensorRef, const Axes&, KeepDims)>
Tensor reduction(TensorRef x, const SomeAxes& axes, bool keeps) {
  return keeps ? keeping(x, given_or_all(axes, x), keepdims) : dropping(x, given_or_all(axes, x));
}

template <Tensor (*dropping)(TensorRef, const Axes&, Ddof),
          Tensor (*keeping)(TensorRef, const Axes&, KeepDims, Ddof)>
Tensor spread(TensorRef x, const SomeAxes& axes, bool keeps, int ddof) {
  return keeps ? keeping(x, given_or_all(axes, x), keepdims, Ddof{ddof})
               : dropping(x, given_or_all(axes, x), Ddof{ddof});
}

template <Tensor (*dropping)(TensorRef, const Operand&, const Axes&, QuantileMethod),
          Tensor (*keeping)(TensorRef, const Operand&, const Axes&, KeepDims, QuantileMethod)>
Tensor order_statistic(TensorRef x, const Operand& q, const SomeAxes& axes, bool keeps, QuantileMethod how) {
  return keeps ? keeping(x, q, given_or_all(axes, x), keepdims, how)
               : dropping(x, q, given_or_all(axes, x), how);
}

}  // namespace

void bind_reductions(nb::module_& core) {
  functions<Tensor(TensorRef, const SomeAxes&, bool)>(
      core,
      {{"sum", reduction<sum, sum>},
       {"prod", reduction<prod, prod>},
       {"mean", reduction<mean, mean>},
       {"max", reduction<max, max>},
       {"min", reduction<min, min>},
       {"argmax", reduction<argmax, argmax>},
       {"argmin", reduction<argmin, argmin>},
       {"any", reduction<any, any>},
       {"all", reduction<all, all>},
       {"logsumexp", reduction<logsumexp, logsumexp>},
       {"median", reduction<median, median>},
       {"nansum", reduction<nansum, nansum>},
       {"nanprod", reduction<nanprod, nanprod>},
       {"nanmean", reduction<nanmean, nanmean>},
       {"nanmax", reduction<nanmax, nanmax>},
       {"nanmin", reduction<nanmin, nanmin>},
       {"nanargmax", reduction<nanargmax, nanargmax>},
       {"nanargmin", reduction<nanargmin, nanargmin>},
       {"nanmedian", reduction<nanmedian, nanmedian>},
       {"count_nonzero", reduction<count_nonzero, count_nonzero>}},
      "x"_a, "axes"_a = nb::none(), "keepdims"_a = false);
  functions<Tensor(TensorRef, const SomeAxes&, bool, int)>(core,
                                                           {{"var", spread<var, var>},
                                                            {"stddev", spread<stddev, stddev>},
                                                            {"nanvar", spread<nanvar, nanvar>},
                                                            {"nanstd", spread<nanstd, nanstd>}},
                                                           "x"_a, "axes"_a = nb::none(), "keepdims"_a = false,
                                                           "ddof"_a = 0);
  functions<Tensor(TensorRef, const Operand&, const SomeAxes&, bool, QuantileMethod)>(
      core,
      {{"quantile", order_statistic<quantile, quantile>},
       {"nanquantile", order_statistic<nanquantile, nanquantile>}},
      "x"_a, "q"_a, "axes"_a = nb::none(), "keepdims"_a = false, "method"_a = QuantileMethod::linear);
  functions<Tensor(TensorRef, Axis)>(core,
                                     {{"nancumsum", nancumsum},
                                      {"nancumprod", nancumprod},
                                      {"cumsum", cumsum},
                                      {"cumprod", cumprod},
                                      {"cummax", cummax},
                                      {"cummin", cummin},
                                      {"logcumsumexp", logcumsumexp}},
                                     "x"_a, "axis"_a);
  function(core, "cov", overload_cast<TensorRef, const CovOptions&>(cov), "x"_a);
  function(core, "cov", overload_cast<TensorRef, TensorRef, const CovOptions&>(cov), "x"_a, "y"_a);
  function(core, "corrcoef", overload_cast<TensorRef, CorrcoefOptions>(corrcoef), "x"_a);
  function(core, "corrcoef", overload_cast<TensorRef, TensorRef, CorrcoefOptions>(corrcoef), "x"_a, "y"_a);
  function(core, "bincount", bincount, "x"_a, "length"_a, "weights"_a = nb::none());
  function(core, "histogram", overload_cast<TensorRef, const Dim&, const HistogramOptions&>(histogram), "x"_a,
           "bins"_a = 10);
  function(core, "histogram", overload_cast<TensorRef, const Tensor&, const HistogramOptions&>(histogram),
           "x"_a, "edges"_a);
}

}  // namespace weft::python

#include <weft/create.h>
#include <weft/grid.h>
#include <weft/index.h>
#include <weft/move.h>
#include <weft/scatter.h>
#include <weft/search.h>
#include <weft/sort.h>

#include "python/src/define.h"

namespace weft::python {

template <>
inline constexpr auto keywords<ScatterOptions> =
    std::tuple{Keyword{"include_self", &ScatterOptions::include_self},
               Keyword{"repeatable", &ScatterOptions::repeatable}};
template <>
inline constexpr auto keywords<SortOptions> = std::tuple{Keyword{"descending", &SortOptions::descending}};
template <>
inline constexpr auto keywords<TopkOptions> = std::tuple{Keyword{"largest", &TopkOptions::largest}};
template <>
inline constexpr auto keywords<SearchOptions> =
    std::tuple{Keyword{"side", &SearchOptions::side}, Keyword{"sorter", &SearchOptions::sorter}};
template <>
inline constexpr auto keywords<IsinOptions> = std::tuple{Keyword{"invert", &IsinOptions::invert}};
template <>
inline constexpr auto keywords<InterpOptions> =
    std::tuple{Keyword{"left", &InterpOptions::left}, Keyword{"right", &InterpOptions::right},
               Keyword{"period", &InterpOptions::period}};

void bind_movement(nb::module_& core) {
  function(core, "reshape", reshape, "x"_a, "shape"_a);
  function(core, "broadcast_to", broadcast_to, "x"_a, "shape"_a);
  functions<Tensor(TensorRef)>(core,
                               {{"flatten", flatten},
                                {"squeeze", squeeze},
                                {"transpose", transpose},
                                {"matrix_transpose", matrix_transpose},
                                {"flip", flip}},
                               "x"_a);
  function(core, "flatten", overload_cast<TensorRef, Axis, Axis>(flatten), "x"_a, "first"_a, "last"_a = -1);
  function(core, "squeeze", overload_cast<TensorRef, const Axes&>(squeeze), "x"_a, "axes"_a);
  function(core, "flip", overload_cast<TensorRef, const Axes&>(flip), "x"_a, "axes"_a);
  function(core, "unsqueeze", unsqueeze, "x"_a, "axis"_a);
  function(core, "broadcast_shapes", broadcast_shapes, "shapes"_a);
  function(core, "broadcast_arrays", broadcast_arrays, "tensors"_a);
  function(core, "transpose", overload_cast<TensorRef, const Axes&>(transpose), "x"_a, "order"_a);
  function(core, "swapaxes", swapaxes, "x"_a, "a"_a, "b"_a);
  function(core, "moveaxis", moveaxis, "x"_a, "source"_a, "destination"_a);
  function(core, "roll", overload_cast<TensorRef, const Dim&>(roll), "x"_a, "shift"_a);
  function(core, "roll", overload_cast<TensorRef, const Dim&, Axis>(roll), "x"_a, "shift"_a, "axis"_a);
  function(core, "select", select, "x"_a, "axis"_a, "index"_a);
  function(core, "slice", slice, "x"_a, "axis"_a, "start"_a, "stop"_a = nb::none(), "step"_a = 1);
  function(core, "dynamic_slice", overload_cast<TensorRef, Axis, const Operand&, const Dim&>(dynamic_slice),
           "x"_a, "axis"_a, "start"_a, "length"_a);
  function(core, "update_slice", overload_cast<TensorRef, Axis, const Operand&, const Tensor&>(update_slice),
           "x"_a, "axis"_a, "start"_a, "value"_a);
  function(core, "dynamic_slice",
           overload_cast<TensorRef, const std::vector<Operand>&, const Shape&>(dynamic_slice), "x"_a,
           "starts"_a, "lengths"_a);
  function(core, "update_slice",
           overload_cast<TensorRef, const std::vector<Operand>&, const Tensor&>(update_slice), "x"_a,
           "starts"_a, "value"_a);
  function(core, "diagonal", diagonal, "x"_a, "offset"_a = 0, "first"_a = 0, "second"_a = 1);
  function(core, "split_sizes", split_sizes, "x"_a, "sizes"_a, "axis"_a = 0);
  function(core, "unstack", unstack, "x"_a, "axis"_a = 0);
  function(core, "concatenate", concatenate, "tensors"_a, "axis"_a = 0);
  function(core, "stack", stack, "tensors"_a, "axis"_a = 0);
  function(core, "pad", overload_cast<TensorRef, Axis, const Dim&, const Dim&, const Operand&>(pad), "x"_a,
           "axis"_a, "before"_a, "after"_a, "value"_a = 0);
  function(core, "tile", tile, "x"_a, "counts"_a);
  function(core, "repeat", overload_cast<TensorRef, const Dim&>(repeat), "x"_a, "count"_a);
  function(core, "repeat", overload_cast<TensorRef, const Dim&, Axis>(repeat), "x"_a, "count"_a, "axis"_a);
  functions<Tensor(TensorRef, const Dim&)>(core, {{"diag", diag}, {"tril", tril}, {"triu", triu}}, "x"_a,
                                           "offset"_a = 0);
  function(core, "zeros", zeros, "shape"_a, "dtype"_a = nb::none());
  function(core, "ones", ones, "shape"_a, "dtype"_a = nb::none());
  function(core, "full", full, "shape"_a, "value"_a, "dtype"_a = nb::none());
  function(core, "zeros_like", zeros_like, "x"_a, "dtype"_a = nb::none());
  function(core, "ones_like", ones_like, "x"_a, "dtype"_a = nb::none());
  function(core, "full_like", full_like, "x"_a, "value"_a, "dtype"_a = nb::none());
  // This form comes first, since nanobind would take a NumPy integer for the number of a dtype.
  function(core, "arange",
           overload_cast<const Dim&, const Dim&, int, std::optional<DType>, SourceLine>(arange), "start"_a,
           "stop"_a, "step"_a, "dtype"_a = nb::none());
  function(core, "arange", overload_cast<const Dim&, std::optional<DType>, SourceLine>(arange), "stop"_a,
           "dtype"_a = nb::none());
  function(core, "arange", overload_cast<const Dim&, const Dim&, std::optional<DType>, SourceLine>(arange),
           "start"_a, "stop"_a, "dtype"_a = nb::none());
  function(core, "linspace", linspace, "start"_a, "stop"_a, "count"_a, "dtype"_a = nb::none());
  function(core, "eye", overload_cast<const Dim&, std::optional<DType>, SourceLine>(eye), "side"_a,
           "dtype"_a = nb::none());
  function(core, "eye", overload_cast<const Dim&, const Dim&, std::optional<DType>, SourceLine>(eye),
           "rows"_a, "columns"_a, "dtype"_a = nb::none());
  function(core, "one_hot", one_hot, "index"_a, "classes"_a, "dtype"_a = nb::none());
  function(core, "take", take, "x"_a, "index"_a, "axis"_a = 0);
  function(core, "gather", gather, "x"_a, "axis"_a, "index"_a);
  function(core, "scatter", scatter, "self"_a, "axis"_a, "index"_a, "source"_a);
  function(core, "scatter_add", scatter_add, "self"_a, "axis"_a, "index"_a, "source"_a);
  function(core, "scatter_reduce", scatter_reduce, "self"_a, "axis"_a, "index"_a, "source"_a, "how"_a);
  function(core, "index_reduce", index_reduce, "self"_a, "axis"_a, "index"_a, "source"_a, "how"_a);
  function(core, "segment_reduce", segment_reduce, "source"_a, "segment"_a, "count"_a, "how"_a);
  function(core, "sort", sort, "x"_a, "axis"_a = -1);
  function(core, "argsort", argsort, "x"_a, "axis"_a = -1);
  function(core, "topk", topk, "x"_a, "k"_a, "axis"_a = -1);
  function(core, "searchsorted", searchsorted, "sorted"_a, "values"_a);
  function(core, "isin", isin, "x"_a, "candidates"_a);
  function(core, "interp", interp, "x"_a, "xp"_a, "fp"_a);
  function(core, "split", static_cast<Tensors (*)(TensorRef, int, Axis)>(split), "x"_a, "parts"_a,
           "axis"_a = 0);
}

}  // namespace weft::python

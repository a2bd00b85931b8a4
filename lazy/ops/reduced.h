#pragma once

#include <weft/reduce.h>

#include <string_view>

#include "lazy/ops/views.h"

// The three forms of a reduction that is a formula over others.
namespace weft::lazy {

/// Serves the user's call `name` with `formula(x, ascending axes)`. Null `axes` are all. The formula may put
/// axes of its own first.
template <class Formula>
Tensor reduce_by(std::string_view name, TensorRef x, const Axes* axes, bool keeps_axes,
                 const Formula& formula) {
  const ir::CallSite site(name, x.line);
  AxisList removed = axes != nullptr ? normalize_axes(*axes, x->rank()) : all_axes(x->rank());
  std::ranges::sort(removed);
  Tensor result = formula(x.tensor, removed);
  if (!keeps_axes) return result;
  ir::Shape shape = type_of(result).shape;
  const auto added = std::ssize(shape) + std::ssize(removed) - x->rank();
  for (const std::int64_t axis : removed) shape.insert(shape.begin() + added + axis, 1);
  return reshape_to(result, std::move(shape));
}

}  // namespace weft::lazy

/// Defines the three public functions `name` by such a formula.
#define WEFT_REDUCE_BY(name, formula)                                                                     \
  Tensor name(TensorRef x) { return lazy::reduce_by(#name, x, nullptr, false, formula); }                 \
  Tensor name(TensorRef x, const Axes& axes) { return lazy::reduce_by(#name, x, &axes, false, formula); } \
  Tensor name(TensorRef x, const Axes& axes, KeepDims) {                                                  \
    return lazy::reduce_by(#name, x, &axes, true, formula);                                               \
  }

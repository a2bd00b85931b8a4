#pragma once

#include "lazy/ops/promote.h"

namespace weft::lazy {

/// The conversions around a formula that depends on the range of its type. That for f32 serves an f64 twin
/// too, so a weak f32 stays weak throughout. That for f64 would fail in f32, so the twin of its result is
/// only rounded.
struct RangedFormula {
  /// An operand, in the working type.
  [[nodiscard]] Tensor operand(const Tensor& x) const {
    return convert_operand(x, working_type(dtype), is_weak && ir::real_type(dtype) != f64);
  }
  /// A result of `dtype`.
  [[nodiscard]] Tensor result(const Tensor& y) const { return convert_operand(y, dtype, is_weak); }
  /// A result that is real even if `dtype` is complex.
  [[nodiscard]] Tensor real_result(const Tensor& y) const {
    return convert_operand(y, ir::real_type(dtype), is_weak);
  }

  DType dtype;   ///< That of the results.
  bool is_weak;  ///< Whether they are weak.
};

/// That for a formula of `x` alone.
inline RangedFormula formula_of(const Tensor& x) { return {float_type(x.dtype()), is_weak(x)}; }

}  // namespace weft::lazy

#pragma once

#include "lazy/ops/arguments.h"

namespace weft::lazy {

/// The sum of `terms` over the ascending `axes`, divided by `count`, as f64. The sum does not overflow, and
/// that of integers is exact.
Tensor average(const Tensor& terms, const AxisList& axes, const Operand& count);

}  // namespace weft::lazy

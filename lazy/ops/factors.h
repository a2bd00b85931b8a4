#pragma once

#include <array>
#include <utility>

#include "lazy/pending/node.h"
#include "lazy/record.h"

namespace weft::lazy {

/// Records a factorisation of `a`, which is floating or complex. The twins of its factors need not fit the
/// others, as when they take other pivots. So a weak matrix is factorised once, in f64, and each factor is
/// rounded as a weak number is.
inline Tensors record_factors(ir::Operation operation, const Tensor& a) {
  const DType dtype = a.dtype();
  if (Access::node(a)->weak != ir::Weak::yes || ir::real_type(dtype) != f32 || a.rank() < 2)
    return record_all(std::move(operation), std::array{a});
  Tensors factors =
      record_all(std::move(operation), std::array{convert_operand(a, ir::double_type(dtype), false)});
  for (Tensor& factor : factors) {
    if (ir::is_inexact(factor.dtype()))
      factor = convert_operand(factor, ir::is_complex(factor.dtype()) ? c64 : f32, true);
  }
  return factors;
}

}  // namespace weft::lazy

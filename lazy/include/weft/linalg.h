#pragma once

#include <weft/tensor.h>

namespace weft {

/// The matrix product, by NumPy's rules: leading axes broadcast, and a vector acts as a row on the left
/// and as a column on the right. The types promote; two bools are a TypeError.
Tensor matmul(TensorRef a, const Tensor& b);

/// The product of three or more, from left to right.
template <std::convertible_to<const Tensor&>... Rest>
Tensor matmul(TensorRef a, const Tensor& b, const Tensor& c, const Rest&... rest) {
  return matmul(TensorRef(matmul(a, b), a.line), c, rest...);
}

}  // namespace weft

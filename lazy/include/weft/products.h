#pragma once

#include <weft/tensor.h>

#include <cstdint>

// Products that are built on matmul and on elementwise ops. The types promote.
namespace weft {

/// The sum of conj(a) * b along `axis` of each, which have one length there. The other axes broadcast.
Tensor vecdot(TensorRef a, const Tensor& b, Axis axis = -1);
/// The cross product of the vectors of length 3 along `axis` of each. The other axes broadcast.
Tensor cross(TensorRef a, const Tensor& b, Axis axis = -1);
/// The Kronecker product: `a` with each element replaced by it times `b`. Axes are lined up at the last one.
Tensor kron(TensorRef a, const Tensor& b);

/// The sum of products over the last `count` axes of `a` and the first of `b`. The result has the other axes
/// of `a`, and then those of `b`.
Tensor tensordot(TensorRef a, const Tensor& b, int count = 2);
/// The same over any axes, which pair up in the order given.
Tensor tensordot(TensorRef a, const Tensor& b, const Axes& of_a, const Axes& of_b);

/// The product of `exponent` copies of square matrices. 0 gives identities, and a negative one takes the
/// inverse.
Tensor matrix_power(TensorRef a, std::int64_t exponent);

}  // namespace weft

#pragma once

#include <weft/tensor.h>

namespace weft {

/// The bytes of `x` read as `dtype`. A narrower type adds a last axis, with the lowest bytes first, and a
/// wider one takes that axis away. bool is a TypeError. Only between a complex type and that of its parts
/// does it have a derivative.
Tensor bitcast(TensorRef x, DType dtype);

}  // namespace weft

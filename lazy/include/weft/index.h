#pragma once

#include <weft/tensor.h>

// Ops that read at positions which are data. An index has any integer type. One that lies outside its axis
// is an IndexError on evaluation.
namespace weft {

/// The positions `index` along `axis`, which gives way to the axes of `index`, as numpy.take. A negative
/// position counts from the end.
Tensor take(TensorRef x, const Tensor& index, Axis axis = 0);
/// For each element of `index`, the element of `x` that has that position along `axis` and its own along
/// the others, as torch.gather. The two have one rank, off the axis `index` is no longer than `x`, and no
/// position is negative.
Tensor gather(TensorRef x, Axis axis, const Tensor& index);

}  // namespace weft

#pragma once

#include <weft/tensor.h>

#include <utility>

// The sign, the exponent and the neighbours of floats, exactly as in C. Integers and bools count as f32.
namespace weft {

/// Whether the sign bit is set, as it is in -0.
Tensor signbit(TensorRef x);
/// The float next to `x` in the direction of `toward`, or `toward` if they are equal. Its derivative is that
/// of `x`.
Tensor nextafter(const Operand& x, const Operand& toward);
/// A fraction with a magnitude in [1/2, 1), and the i32 exponent for which ldexp gives `x` back. Zeros,
/// infinities and NaN stay as they are, with the exponent 0.
std::pair<Tensor, Tensor> frexp(TensorRef x);
/// `x` times 2 to the power of the integer `exponent`, rounded once. The two broadcast.
Tensor ldexp(const Operand& x, const Operand& exponent);

}  // namespace weft

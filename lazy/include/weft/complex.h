#pragma once

#include <weft/tensor.h>

// The parts of complex numbers. Arithmetic and the elementary functions take c64 and c128 as they take
// floats.
namespace weft {

/// `real + imag * i`, exactly. The parts broadcast, and give c128 if they promote to f64 and otherwise c64.
Tensor make_complex(const Operand& real, const Operand& imag);
/// `magnitude * exp(angle * i)`, with the same rule for types.
Tensor polar(const Operand& magnitude, const Operand& angle);

Tensor real(TensorRef x);   ///< The real part. A real tensor stays as it is.
Tensor imag(TensorRef x);   ///< The imaginary part. A real tensor gives zeros.
Tensor conj(TensorRef x);   ///< The conjugate. A real tensor stays as it is.
Tensor angle(TensorRef x);  ///< atan2(imag(x), real(x)), in [-pi, pi].

}  // namespace weft

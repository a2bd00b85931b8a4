#pragma once

#include <complex>
#include <span>

#include "ir/op.h"

namespace weft::reference {

/// An element of any type as a complex number.
inline std::complex<double> to_complex(ir::Literal element) {
  return {element.to_double(), element.imaginary()};
}

/// The reverse, as a c128.
inline ir::Literal from_complex(std::complex<double> number) {
  return ir::Literal::from_parts(number.real(), number.imag());
}

/// One element of an elementwise op on complex operands. It is yet to be rounded to the result's type.
ir::Literal apply_complex(ir::Op op, std::span<const ir::Literal> operands);

}  // namespace weft::reference

#include <algorithm>
#include <cmath>

#include "tests/backends/ops/cases.h"

namespace weft::testing {
namespace {

double unit_in_last_place(double value, DType dtype) {
  // Below the least normal number, the spacing stays as it is there.
  const int least_exponent = 1 - std::ilogb(greatest(dtype));
  return std::ldexp(epsilon(dtype), std::max(std::ilogb(value), least_exponent));
}

}  // namespace

Tolerance tolerance_for(Accuracy accuracy) {
  return [accuracy](ir::Literal got_literal, ir::Literal want_literal) {
    const DType dtype = want_literal.dtype;
    if (!ir::is_float(dtype)) return got_literal == want_literal;
    const double got = got_literal.to_double();
    const double want = want_literal.to_double();
    if (std::isnan(want)) return std::isnan(got);
    if (got == want) {
      const bool signed_zeros = accuracy == Accuracy::bits || accuracy == Accuracy::elementary;
      return !signed_zeros || std::signbit(got) == std::signbit(want);
    }
    if (std::isinf(want)) return false;

    const double distance = std::abs(got - want);
    const double unit = unit_in_last_place(want, dtype);
    if (accuracy == Accuracy::elementary) return distance <= (ir::is_half(dtype) ? 1 : 4) * unit;
    const double allowed = working_accuracy(dtype) * std::max(1.0, std::abs(want));
    if (accuracy == Accuracy::factorised) return distance <= 10 * allowed;
    return accuracy == Accuracy::relative && distance <= allowed + (ir::is_half(dtype) ? unit : 0);
  };
}

}  // namespace weft::testing

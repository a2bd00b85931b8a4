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

// The error is measured against `size`.
bool is_accurate(double got, double want, double size, DType dtype, Accuracy accuracy) {
  if (std::isnan(want)) return std::isnan(got);
  if (got == want) {
    const bool signed_zeros = accuracy == Accuracy::bits || accuracy == Accuracy::elementary;
    return !signed_zeros || std::signbit(got) == std::signbit(want);
  }
  if (std::isinf(want)) return false;

  const double distance = std::abs(got - want);
  const double unit = unit_in_last_place(size, dtype);
  if (accuracy == Accuracy::elementary) return distance <= (ir::is_half(dtype) ? 1 : 4) * unit;
  const double allowed = working_accuracy(dtype) * std::max(1.0, size);
  if (accuracy == Accuracy::factorised) return distance <= 10 * allowed;
  return accuracy == Accuracy::relative && distance <= allowed + (ir::is_half(dtype) ? unit : 0);
}

}  // namespace

Tolerance tolerance_for(Accuracy accuracy) {
  return [accuracy](ir::Literal got, ir::Literal want) {
    if (ir::is_integral(want.dtype)) return got == want;
    const auto finite_size = [](double part) { return std::isfinite(part) ? std::abs(part) : 0; };
    const double size = std::max(finite_size(want.to_double()), finite_size(want.imaginary()));
    const DType part = ir::real_type(want.dtype);
    return is_accurate(got.to_double(), want.to_double(), size, part, accuracy) &&
           is_accurate(got.imaginary(), want.imaginary(), size, part, accuracy);
  };
}

}  // namespace weft::testing

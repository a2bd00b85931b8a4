#include "lazy/ops/average.h"

#include <weft/create.h>
#include <weft/elementwise.h>

#include <bit>

#include "lazy/record.h"

namespace weft::lazy {
namespace {

// The least that is not below `length`, as a weak tensor.
Tensor power_of_two_from(const Dim& length) {
  if (length.is_static())
    return full({}, static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(length.value()))));
  return pow(2, ceil(log2(maximum(full({}, length), 1.0))));
}

}  // namespace

Tensor average(const Tensor& terms, const AxisList& axes, const Operand& count) {
  const auto total = [&](const Tensor& x) {
    return axes.empty() ? x : record({.op = ir::Op::reduce_sum, .ints = axes}, {x});
  };
  const DType dtype = terms.dtype();
  const DType wide = ir::double_type(dtype);
  if (ir::byte_width(dtype) < ir::byte_width(wide))
    return total(terms.to(ir::is_inexact(dtype) ? wide : i64)).to(wide) / count;

  constexpr int half_width = 32;
  constexpr double upper_unit = 0x1p32;
  if (dtype != wide) {
    // Each half of the bits has room for its own sum. After the carry, the two cannot cancel inexactly.
    constexpr std::int64_t lower_bits = 0xffff'ffff;
    const Tensor lower = total(terms & lower_bits);
    const Tensor upper = total(right_shift(terms, half_width)) + right_shift(lower, half_width);
    return (upper.to(f64) * upper_unit + (lower & lower_bits).to(f64)) / count;
  }

  // Scaled terms cannot overflow, and the plain sum restores what they lose to underflow. Derivatives take
  // the first alone, so that a gradient needs neither sum. The scale is no larger than it must be, since a
  // cotangent grows by as much as it exceeds the count.
  Dim length = 1;
  for (const std::int64_t axis : axes) length = length * terms.shape(static_cast<int>(axis));
  const Tensor unit = power_of_two_from(length);
  const Tensor scaled = total(terms * (1 / unit)) / (count / unit);
  const Tensor lost = total(terms) / count - scaled;
  return scaled + record({.op = ir::Op::stop_gradient}, {where(isfinite(lost), lost, 0)});
}

}  // namespace weft::lazy

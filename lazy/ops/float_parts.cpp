#include <weft/bitcast.h>
#include <weft/elementwise.h>
#include <weft/float_parts.h>
#include <weft/grad.h>

#include <cmath>

#include "lazy/ops/arguments.h"
#include "lazy/ops/promote.h"

namespace weft {
namespace {

// The fields of a real float.
struct FloatLayout {
  DType integer;  // Signed, and as wide.
  int fraction_bits;
  int bias;

  explicit FloatLayout(DType dtype)
      : integer(dtype == f64   ? i64
                : dtype == f32 ? i32
                               : i16),
        fraction_bits(ir::info(dtype).digits - 1),
        bias((1 << (8 * static_cast<int>(ir::byte_width(dtype)) - fraction_bits - 2)) - 1) {}
};

DType real_float_type(DType dtype) {
  if (ir::is_complex(dtype)) ir::fail<TypeError>("takes real numbers, not {}", ir::name(dtype));
  return lazy::float_type(dtype);
}

// Bits belong to one type, so the result is not weak.
Tensor in_fixed_type(const Operand& x, DType dtype) { return lazy::convert_operand(x, dtype, false); }

// x 2^exponent in f32 or f64, by three normal factors. The largest comes last, so that only that one rounds.
Tensor times_power_of_two(Tensor x, const Tensor& exponent) {
  const FloatLayout layout(x.dtype());
  const auto within_range = [&](const Tensor& power) { return clip(power, 1 - layout.bias, layout.bias); };
  const Tensor last = within_range(exponent);
  const Tensor middle = within_range(exponent - last);
  for (const Tensor& power : {within_range(exponent - last - middle), middle, last})
    x = x * bitcast(left_shift((power + layout.bias).to(layout.integer), layout.fraction_bits), x.dtype());
  return x;
}

}  // namespace

Tensor signbit(TensorRef x) {
  const ir::CallSite site("signbit", x.line);
  const DType dtype = real_float_type(x->dtype());
  return bitcast(in_fixed_type(x, dtype), FloatLayout(dtype).integer) < 0;
}

Tensor nextafter(const Operand& x, const Operand& toward) {
  const ir::CallSite site("nextafter", x.line);
  const DType dtype = real_float_type(lazy::common_type({x, toward}));
  const Tensor from = in_fixed_type(x, dtype);
  const Tensor to = in_fixed_type(toward, dtype);
  const DType integer = FloatLayout(dtype).integer;
  // A zero leaves from the side that it goes to.
  const Tensor bits = bitcast(where(from == 0, copysign(from, to), from), integer);
  const Tensor next = bitcast(where((from < to) == (bits < 0), bits - 1, bits + 1), dtype);
  const Tensor value = stop_gradient(where(from == to, to, where(isnan(from) | isnan(to), from + to, next)));
  return value - where(isfinite(from), stop_gradient(from) - from, 0);
}

std::pair<Tensor, Tensor> frexp(TensorRef x) {
  const ir::CallSite site("frexp", x.line);
  const DType result = real_float_type(x->dtype());
  const Tensor value = in_fixed_type(x, lazy::working_type(result));
  const FloatLayout layout(value.dtype());
  const Tensor size = abs(value);
  const Tensor is_subnormal = size < ir::least_normal(value.dtype());
  const Tensor normal = where(is_subnormal, size * std::ldexp(1.0, layout.fraction_bits), size);
  const Tensor field =
      right_shift(bitcast(normal, layout.integer), layout.fraction_bits).to(i32) - (layout.bias - 1);
  const Tensor exponent =
      where(isfinite(size) & (size > 0), where(is_subnormal, field - layout.fraction_bits, field), 0);
  return {times_power_of_two(value, -exponent).to(result), exponent};
}

Tensor ldexp(const Operand& x, const Operand& exponent) {
  const ir::CallSite site("ldexp", x.line);
  const DType given = lazy::dtype_of(exponent);
  if (!ir::is_integral(given))
    ir::fail<TypeError>("the exponent must be an integer, not {}", ir::name(given));
  const DType result = real_float_type(lazy::common_type({x}));
  constexpr int beyond_any_range = 4096;
  Tensor power = lazy::materialize(exponent, given);
  if (ir::byte_width(given) >= 4)
    power = clip(power, ir::is_signed_integer(given) ? -beyond_any_range : 0, beyond_any_range);
  return times_power_of_two(in_fixed_type(x, lazy::working_type(result)), power.to(i32)).to(result);
}

}  // namespace weft

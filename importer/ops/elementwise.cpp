#include <weft/weft.h>

#include <bit>
#include <numbers>

#include "importer/fold.h"
#include "importer/ops/helpers.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

// Integers round toward zero. With opposite signs, moving the dividend toward the divisor cannot overflow.
Tensor divide(const Operand& dividend, const Operand& divisor) {
  const Tensor& a = *dividend.tensor();
  const Tensor& b = *divisor.tensor();
  if (ir::is_float(a.dtype())) return a / b;
  if (!ir::is_signed_integer(a.dtype())) return floor_divide(a, b);
  return floor_divide(where((a < 0) != (b < 0), a + (b - sign(b)), a), b);
}

Tensor modulo(const Call& c) {
  if (!c.flag("fmod")) return remainder(c[0], c[1]);
  if (ir::is_integral(c[0].dtype())) return c[0] - divide(c[0], c[1]) * c[1];
  return sign(c[0]) * remainder(abs(c[0]), abs(c[1]));
}

// Given as a number, a constant exponent such as 2 needs no call of pow.
Tensor power(const Call& c) {
  const DType dtype = c[0].dtype();
  if (ir::is_integral(dtype) && ir::is_integral(c[1].dtype())) return pow(c[0], c[1].to(dtype));
  const bool is_number = always_equal(c[1].size(), 1) && c[1].rank() <= c[0].rank() && is_foldable(c[1]);
  if (is_number && ir::is_float(dtype)) {
    // As a float, a large whole exponent would lose its parity.
    const Scalar exponent = ir::is_float(c[1].dtype()) ? Scalar(c.number(1)) : Scalar(c.size(1));
    return pow(widened(c[0]), exponent).to(dtype);
  }
  return c[1].dtype() == dtype ? pow(c[0], c[1]) : pow(c[0].to(f64), c[1]).to(dtype);
}

// Beyond this, x * x + 1 is x * x in any float type, and may overflow.
constexpr double huge_argument = 1e9;

Tensor inverse_sinh(TensorRef argument) {
  const Tensor x = widened(argument);
  const Tensor a = where(x < 0, -x, x);
  const Tensor y =
      where(a > huge_argument, log(a) + std::numbers::ln2, log1p(a + square(a) / (1 + sqrt(1 + square(a)))));
  return where(x < 0, -y, y);
}

Tensor inverse_cosh(TensorRef argument) {
  const Tensor x = widened(argument);
  return where(x > huge_argument, log(x) + std::numbers::ln2, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)));
}

Tensor inverse_tanh(TensorRef x) { return (log1p(widened(x)) - log1p(-widened(x))) / 2; }

Tensor is_infinite(const Call& c) {
  return isinf(c[0]) & where(c[0] > 0, c.flag("detect_positive", true), c.flag("detect_negative", true));
}

Tensor shift_bits(const Call& c) {
  return c.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? left_shift(c[0], c[1])
                                                            : right_shift(c[0], c[1]);
}

Tensor clip_to_bounds(const Call& c) {
  Tensor x = c[0];
  if (c.has_attribute("min")) x = maximum(x, c.real("min"));
  if (c.has(1)) x = maximum(x, c.scalar(1));
  if (c.has_attribute("max")) x = minimum(x, c.real("max"));
  return c.has(2) ? minimum(x, c.scalar(2)) : x;
}

// Where the sum overflows, the inputs are scaled down first.
Tensor mean_of_inputs(const Call& c) {
  const std::size_t count = c.inputs().size();
  const double scale = 1 / static_cast<double>(std::bit_ceil(count));
  Tensor total = widened(c[0]);
  Tensor scaled = total * scale;
  for (const Tensor& next : c.inputs(1)) {
    total += next;
    scaled += widened(next) * scale;
  }
  return where(isfinite(total), total / count, scaled / (static_cast<double>(count) * scale))
      .to(c[0].dtype());
}

// The ratio and the mode are known at the latest when the model is specialised on them.
Tensors dropout(const Call& c) {
  if (c.has(2) && c.number(2) != 0 && (!c.has(1) || c.number(1) != 0))
    unsupported("Dropout in training mode");
  return {c[0], ones_like(c[0], c.opset() < 10 ? c[0].dtype() : bool_)};
}

}  // namespace

Rows elementwise_rows() {
  // Only 8-bit floats, which weft lacks, heed these.
  constexpr std::string_view cast_attributes = "to saturate round_mode";
  // clang-format off
  return {
      {"Abs", abs},
      {"Acos", acos},
      {"Acosh", inverse_cosh},
      {"Add", operator+},
      {"And", logical_and},
      {"Asin", asin},
      {"Asinh", inverse_sinh},
      {"Atan", atan},
      {"Atanh", inverse_tanh},
      {"BitShift", shift_bits, "direction"},
      {"BitwiseAnd", operator&},
      {"BitwiseNot", operator~},
      {"BitwiseOr", operator|},
      {"BitwiseXor", operator^},
      {"Cast", [](const Call& c) { return c[0].to(c.dtype("to")); }, cast_attributes},
      {"CastLike", [](const Call& c) { return c[0].to(c[1].dtype()); }, cast_attributes},
      {"Ceil", ceil},
      {"Clip", clip_to_bounds, "min max"},
      {"Cos", cos},
      {"Cosh", cosh},
      {"Div", divide},
      {"Dropout", dropout, "ratio seed"},
      {"Equal", operator==},
      {"Erf", erf},
      {"Exp", exp},
      {"Floor", floor},
      {"Greater", operator>},
      {"GreaterOrEqual", operator>=},
      {"Identity", [](const Call& c) { return c[0]; }},
      {"IsInf", is_infinite, "detect_negative detect_positive"},
      {"IsNaN", [](const Call& c) { return isnan(c[0]); }},
      {"Less", operator<},
      {"LessOrEqual", operator<=},
      {"Log", log},
      {"Max", maximum},
      {"Mean", mean_of_inputs},
      {"Min", minimum},
      {"Mod", modulo, "fmod"},
      {"Mul", operator*},
      {"Neg", [](const Call& c) { return -c[0]; }},
      {"Not", logical_not},
      {"Or", logical_or},
      {"Pow", power},
      {"Reciprocal", reciprocal},
      {"Round", round},
      {"Sign", [](const Call& c) { return where(c[0] == c[0], sign(c[0]), c[0]); }},
      {"Sin", sin},
      {"Sinh", sinh},
      {"Sqrt", sqrt},
      {"Sub", operator-},
      {"Sum", operator+},
      {"Tan", tan},
      {"Where", [](const Call& c) { return where(c[0], c[1], c[2]); }},
      {"Xor", operator^},
  };
  // clang-format on
}

}  // namespace weft::importer

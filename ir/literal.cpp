#include "ir/literal.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "ir/diagnostics.h"

namespace weft::ir {
namespace {

static_assert(std::endian::native == std::endian::little,
              "load and store copy the low bytes of a wider integer");

constexpr double infinity = std::numeric_limits<double>::infinity();

std::uint16_t encode_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (std::isnan(value)) return static_cast<std::uint16_t>(bits >> 16 | 0x40);
  return static_cast<std::uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

float decode_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

std::uint16_t encode_f16(float value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const double magnitude = std::abs(static_cast<double>(value));
  if (std::isnan(value)) return static_cast<std::uint16_t>(sign | 0x7e00);
  if (magnitude >= 65520) return static_cast<std::uint16_t>(sign | 0x7c00);
  // Count steps of the last place. The leading one, and any carry out of it, adds to the exponent field.
  const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
  const double steps = std::ldexp(magnitude, 10 - exponent);
  const int nearest_even = static_cast<int>(steps - std::remainder(steps, 1.0));
  return static_cast<std::uint16_t>(sign | (((exponent + 14) << 10) + nearest_even));
}

float decode_f16(std::uint16_t bits) {
  const int exponent = bits >> 10 & 0x1f;
  const int fraction = bits & 0x3ff;
  float magnitude =
      std::ldexp(static_cast<float>(exponent == 0 ? 2 * fraction : 0x400 | fraction), exponent - 25);
  if (exponent == 0x1f) magnitude = fraction == 0 ? std::numeric_limits<float>::infinity() : std::nanf("");
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

// `value` is exact in `dtype`.
Literal exact_float(double value, DType dtype) { return {dtype, std::bit_cast<std::int64_t>(value)}; }

// The f32 beside `value` whose last bit is set, unless `value` is an f32. It lies on the same side of every
// tie of a narrower type, so that rounding it to one is as good as rounding `value`.
float round_to_odd(long double value) {
  static_assert(std::numeric_limits<long double>::digits >= 64, "it must hold every i64 and u64");
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const std::uint32_t toward_zero =
      std::bit_cast<std::uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(toward_zero | 1);
}

// Converts straight from `T`, since a 64-bit integer would round twice by way of f64.
template <class T>
Literal round_to_float(T value, DType to) {
  if (to == f64) return exact_float(static_cast<double>(value), to);
  if (to == f32) return exact_float(static_cast<float>(value), to);
  const float single = round_to_odd(static_cast<long double>(value));
  return exact_float(to == f16 ? decode_f16(encode_f16(single)) : decode_bf16(encode_bf16(single)), to);
}

Literal wrap(std::int64_t bits, DType to) {
  ensure(is_integer(to), "only integers wrap");
  const int spare = 64 - info(to).bits;
  const std::uint64_t high = static_cast<std::uint64_t>(bits) << spare;
  return {to, is_signed_integer(to) ? static_cast<std::int64_t>(high) >> spare
                                    : static_cast<std::int64_t>(high >> spare)};
}

Literal saturate(double value, DType to) {
  if (std::isnan(value)) return {to, 0};
  if (value <= lowest(to).to_double()) return lowest(to);
  if (value >= highest(to).to_double()) return highest(to);
  return {to, to == u64 ? static_cast<std::int64_t>(static_cast<std::uint64_t>(value))
                        : static_cast<std::int64_t>(value)};
}

}  // namespace

Literal Literal::from_double(double value, DType dtype) { return exact_float(value, f64).cast(dtype); }

Literal Literal::from_int(std::int64_t value, DType dtype) { return Literal{i64, value}.cast(dtype); }

Literal Literal::from_parts(double real, double imaginary, DType dtype) {
  return {dtype, from_double(real, real_type(dtype)).bits, from_double(imaginary, real_type(dtype)).bits};
}

Literal Literal::load(const std::byte* address, DType dtype) {
  if (const DType part = real_type(dtype); part != dtype)
    return {dtype, load(address, part).bits, load(address + byte_width(part), part).bits};
  std::int64_t raw = 0;
  std::memcpy(&raw, address, byte_width(dtype));
  if (dtype == bool_) return {dtype, raw != 0 ? 1 : 0};
  if (dtype == f16) return exact_float(decode_f16(static_cast<std::uint16_t>(raw)), dtype);
  if (dtype == bf16) return exact_float(decode_bf16(static_cast<std::uint16_t>(raw)), dtype);
  if (dtype == f32) return exact_float(std::bit_cast<float>(static_cast<std::uint32_t>(raw)), dtype);
  return dtype == f64 ? Literal{dtype, raw} : wrap(raw, dtype);
}

void Literal::store(std::byte* address) const {
  if (const DType part = real_type(dtype); part != dtype) {
    Literal{part, bits}.store(address);
    return Literal{part, imaginary_bits}.store(address + byte_width(part));
  }
  std::int64_t raw = bits;
  if (dtype == f16) raw = encode_f16(static_cast<float>(to_double()));
  if (dtype == bf16) raw = encode_bf16(static_cast<float>(to_double()));
  if (dtype == f32) raw = std::bit_cast<std::uint32_t>(static_cast<float>(to_double()));
  std::memcpy(address, &raw, byte_width(dtype));
}

double Literal::to_double() const {
  if (is_inexact(dtype)) return std::bit_cast<double>(bits);
  return dtype == u64 ? static_cast<double>(static_cast<std::uint64_t>(bits)) : static_cast<double>(bits);
}

double Literal::imaginary() const { return std::bit_cast<double>(imaginary_bits); }

Literal Literal::cast(DType to) const {
  if (to == dtype) return *this;
  switch (info(to).kind) {
    case DTypeKind::boolean:
      return {to, to_double() != 0 || imaginary() != 0 ? 1 : 0};
    case DTypeKind::unsigned_integer:
    case DTypeKind::signed_integer:
      return is_integral(dtype) ? wrap(bits, to) : saturate(to_double(), to);
    case DTypeKind::complex:
      return from_parts(cast(real_type(to)).to_double(), imaginary(), to);
    case DTypeKind::floating:
      if (is_inexact(dtype)) return round_to_float(to_double(), to);
  }
  return dtype == u64 ? round_to_float(static_cast<std::uint64_t>(bits), to) : round_to_float(bits, to);
}

Literal lowest(DType dtype) {
  if (is_float(dtype)) return exact_float(-infinity, dtype);
  return {dtype, is_signed_integer(dtype) ? std::int64_t{-1} << (info(dtype).bits - 1) : 0};
}

Literal highest(DType dtype) {
  if (is_float(dtype)) return exact_float(infinity, dtype);
  return dtype == bool_ ? Literal{dtype, 1} : wrap(~lowest(dtype).bits, dtype);
}

std::string to_string(Literal literal) {
  if (literal.dtype == bool_) return literal.bits != 0 ? "true" : "false";
  if (const DType part = real_type(literal.dtype); part != literal.dtype) {
    const std::string imaginary = to_string(Literal{part, literal.imaginary_bits});
    return to_string(Literal{part, literal.bits}) + (imaginary.starts_with('-') ? "" : "+") + imaginary + "j";
  }
  if (literal.dtype == u64) return std::to_string(static_cast<std::uint64_t>(literal.bits));
  if (is_integer(literal.dtype)) return std::to_string(literal.bits);
  if (literal.dtype == f64) return fmt::format("{}", literal.to_double());
  return fmt::format("{}", static_cast<float>(literal.to_double()));
}

}  // namespace weft::ir

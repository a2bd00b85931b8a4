#include "ir/text/elements.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

namespace weft::ir {
namespace {

// The number that all of `text` spells.
template <class Number, class... Options>
std::optional<Number> whole_number(std::string_view text, Options... options) {
  Number number{};
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, number, options...);
  return error == std::errc() && end == last ? std::optional(number) : std::nullopt;
}

std::optional<Literal> read_float(std::string_view text, DType dtype) {
  const double sign = text.starts_with('-') ? -1 : 1;
  const std::string_view magnitude = text.substr(sign < 0 ? 1 : 0);
  if (magnitude == "inf") return sign < 0 ? lowest(dtype) : highest(dtype);
  if (magnitude == "nan")
    return Literal::from_double(std::copysign(std::numeric_limits<double>::quiet_NaN(), sign), dtype);
  // An f32 is read as one, since it would round twice by way of f64.
  const std::optional<double> value =
      dtype == f64 ? whole_number<double>(text) : std::optional<double>(whole_number<float>(text));
  if (!value) return std::nullopt;
  const Literal literal = Literal::from_double(*value, dtype);
  const bool fits = std::isfinite(literal.to_double()) && (literal.to_double() != 0 || *value == 0);
  return fits ? std::optional(literal) : std::nullopt;
}

std::optional<Literal> read_literal(std::string_view text, DType dtype) {
  // from_chars takes no plus sign.
  if (dtype != bool_ && text.starts_with('+')) text.remove_prefix(1);
  if (is_float(dtype)) return read_float(text, dtype);
  if (dtype == bool_) {
    if (text != "true" && text != "false") return std::nullopt;
    return Literal{bool_, text == "true" ? 1 : 0};
  }
  if (dtype == u64) {
    const auto value = whole_number<std::uint64_t>(text);
    return value ? std::optional(Literal{u64, static_cast<std::int64_t>(*value)}) : std::nullopt;
  }
  const auto value = whole_number<std::int64_t>(text);
  if (!value || Literal::from_int(*value, dtype).bits != *value) return std::nullopt;
  return Literal{dtype, *value};
}

// Such as "1.5", "2j" or "1.5-2e-3j".
bool read_complex(std::string_view text, DType part, std::byte* address) {
  std::byte* const second = address + byte_width(part);
  if (!text.ends_with('j')) return read_element(text, part, address) && read_element("0", part, second);
  text.remove_suffix(1);
  for (std::size_t sign = 1; sign < text.size(); ++sign) {
    if ((text[sign] == '+' || text[sign] == '-') && read_element(text.substr(0, sign), part, address))
      return read_element(text.substr(text[sign] == '+' ? sign + 1 : sign), part, second);
  }
  return read_element("0", part, address) && read_element(text, part, second);
}

}  // namespace

std::string element_text(const std::byte* address, DType dtype) {
  if (const DType part = real_type(dtype); part != dtype) {
    const std::string imaginary = element_text(address + byte_width(part), part);
    return element_text(address, part) + (imaginary.starts_with('-') ? "" : "+") + imaginary + "j";
  }
  const Literal literal = Literal::load(address, dtype);
  if (!std::isnan(literal.to_double())) return to_string(literal);
  // A Literal keeps only some of a NaN's bits.
  std::uint64_t bits = 0;
  std::memcpy(&bits, address, byte_width(dtype));
  for (const char* const plain : {"nan", "-nan"}) {
    std::uint64_t plain_bits = 0;
    read_element(plain, dtype, reinterpret_cast<std::byte*>(&plain_bits));
    if (bits == plain_bits) return plain;
  }
  return fmt::format("{:#x}", bits);
}

std::string element_text(Literal literal) {
  std::array<std::byte, byte_width(c128)> bytes{};
  literal.store(bytes.data());
  return element_text(bytes.data(), literal.dtype);
}

bool read_element(std::string_view text, DType dtype, std::byte* address) {
  if (is_complex(dtype)) return read_complex(text, real_type(dtype), address);
  if (is_float(dtype) && text.starts_with("0x")) {
    // All digits must be there, or the bits of an f32 could pass for those of an f64.
    const auto bits = whole_number<std::uint64_t>(text.substr(2), 16);
    if (!bits || std::ssize(text) != 2 + 2 * byte_width(dtype)) return false;
    std::memcpy(address, &*bits, byte_width(dtype));
    return true;
  }
  const std::optional<Literal> literal = read_literal(text, dtype);
  if (literal) literal->store(address);
  return literal.has_value();
}

}  // namespace weft::ir

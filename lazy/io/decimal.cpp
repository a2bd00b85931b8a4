#include "lazy/io/decimal.h"

#include <array>
#include <charconv>
#include <cmath>

#include "ir/literal.h"

namespace weft::lazy {
namespace {

template <class Float, class... Precision>
std::string scientific(Float magnitude, Precision... precision) {
  std::array<char, 64> text{};
  char* const first = text.data();
  return {
      first,
      std::to_chars(first, first + text.size(), magnitude, std::chars_format::scientific, precision...).ptr};
}

Decimal parse(const std::string& text) {
  const std::size_t e = text.find('e');
  Decimal decimal{text.substr(0, e), std::stoi(text.substr(e + 1))};
  std::erase(decimal.digits, '.');
  while (decimal.digits.size() > 1 && decimal.digits.back() == '0') decimal.digits.pop_back();
  return decimal;
}

// The standard library knows no 16-bit floats, so this tries each length in turn.
std::string shortest_half(double magnitude, DType dtype) {
  // What rounds to a power of two reaches twice as far above it as below, so the nearest decimal may
  // miss where the one nearest to the middle of that interval does not.
  const double middle = magnitude * (1 + (dtype == f16 ? 0x1p-13 : 0x1p-10));
  for (int precision = 0;; ++precision) {
    for (const double target : {magnitude, middle}) {
      std::string text = scientific(target, precision);
      double read = 0;
      std::from_chars(text.data(), text.data() + text.size(), read);
      if (ir::Literal::from_double(read, dtype).to_double() == magnitude) return text;
    }
  }
}

}  // namespace

Decimal Decimal::shortest(double value, DType dtype) {
  const double magnitude = std::abs(value);
  if (ir::is_half(dtype)) return parse(shortest_half(magnitude, dtype));
  return parse(dtype == f32 ? scientific(static_cast<float>(magnitude)) : scientific(magnitude));
}

Decimal Decimal::rounded(double value, int count) { return parse(scientific(std::abs(value), count - 1)); }

std::string Decimal::whole() const {
  if (exponent < 0) return "0";
  std::string text = digits;
  text.resize(exponent + 1, '0');
  return text;
}

std::string Decimal::fraction() const {
  if (exponent < 0) return std::string(-exponent - 1, '0') + digits;
  return exponent + 1 < std::ssize(digits) ? digits.substr(exponent + 1) : "";
}

}  // namespace weft::lazy

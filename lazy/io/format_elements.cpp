#include "lazy/io/format_elements.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "lazy/io/decimal.h"

namespace weft::lazy {
namespace {

constexpr int most_decimals = 8;
constexpr double least_positional = 1e-4;
constexpr double widest_positional_ratio = 1000;

// From here on a float is written with an exponent, since its last digits would mean nothing.
double least_scientific(DType dtype) {
  if (ir::is_half(dtype)) return 1e3;
  return dtype == f32 ? 1e6 : 1e16;
}

std::string sign_of(double value) { return std::signbit(value) ? "-" : ""; }

std::string non_finite(double value) { return std::isnan(value) ? "nan" : sign_of(value) + "inf"; }

std::string exponent_text(int exponent, int digits) { return fmt::format("e{:+0{}}", exponent, digits + 1); }

bool needs_exponents(std::span<const ir::Literal> elements) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = 0;
  for (const ir::Literal element : elements) {
    const double magnitude = std::abs(element.to_double());
    if (magnitude == 0 || !std::isfinite(magnitude)) continue;
    least = std::min(least, magnitude);
    greatest = std::max(greatest, magnitude);
  }
  const DType dtype = elements.front().dtype;
  const auto in_dtype = [&](double value) { return ir::Literal::from_double(value, dtype).to_double(); };
  return greatest >= std::min(least_scientific(dtype), 1e8) || least < in_dtype(least_positional) ||
         in_dtype(greatest / least) > widest_positional_ratio;
}

// Writes the floats of one array with as many decimals as the longest needs, up to most_decimals.
class FloatColumn {
 public:
  explicit FloatColumn(std::span<const ir::Literal> elements)
      : dtype_(elements.front().dtype), scientific_(needs_exponents(elements)) {
    for (const ir::Literal element : elements) {
      if (!std::isfinite(element.to_double())) continue;
      const Decimal decimal = to_decimal(element.to_double());
      decimals_ = std::max(decimals_, scientific_ ? decimal.digits.size() - 1 : decimal.fraction().size());
      if (std::abs(decimal.exponent) >= 100) exponent_digits_ = 3;
    }
  }

  // Every finite value has as many characters after its point, so aligning right aligns the points.
  [[nodiscard]] std::string format(double value) const {
    if (!std::isfinite(value)) return non_finite(value);
    Decimal decimal = to_decimal(value);
    if (!scientific_) {
      return fmt::format("{}{}.{:<{}}", sign_of(value), decimal.whole(), decimal.fraction(), decimals_);
    }
    // A short mantissa goes on with its true digits, so that the f32 1e-5 may show as 9.9999997e-06.
    if (decimal.digits.size() <= decimals_)
      decimal = Decimal::rounded(value, static_cast<int>(decimals_) + 1);
    return fmt::format("{}{}.{:0<{}}{}", sign_of(value), decimal.digits.front(), decimal.digits.substr(1),
                       decimals_, exponent_text(decimal.exponent, exponent_digits_));
  }

 private:
  [[nodiscard]] Decimal to_decimal(double value) const {
    const Decimal shortest = Decimal::shortest(value, dtype_);
    const int most_digits = most_decimals + 1 + (scientific_ ? 0 : shortest.exponent);
    return std::ssize(shortest.digits) > most_digits ? Decimal::rounded(value, most_digits) : shortest;
  }

  DType dtype_;
  bool scientific_;
  std::size_t decimals_ = 0;
  int exponent_digits_ = 2;
};

std::string format_float(double value, DType dtype) {
  if (!std::isfinite(value)) return non_finite(value);
  const Decimal decimal = Decimal::shortest(value, dtype);
  const double magnitude = std::abs(value);
  if (magnitude == 0 || (magnitude >= least_positional && magnitude < least_scientific(dtype))) {
    return fmt::format("{}{}.{:0<1}", sign_of(value), decimal.whole(), decimal.fraction());
  }
  std::string mantissa = decimal.digits;
  if (mantissa.size() > 1) mantissa.insert(1, 1, '.');
  return sign_of(value) + mantissa + exponent_text(decimal.exponent, 2);
}

void pad_to_one_width(std::vector<std::string>& words, std::size_t width) {
  for (const std::string& word : words) width = std::max(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
}

std::string as_imaginary(std::string word) {
  word.insert(word.find_last_not_of(' ') + 1, "j");
  return word.starts_with('-') ? word : "+" + word;
}

std::string format_complex(ir::Literal element) {
  const auto part = [&](double value) {
    const std::string word = format_float(value, ir::real_type(element.dtype));
    return word.ends_with(".0") ? word.substr(0, word.size() - 2) : word;
  };
  if (element.bits == 0) return part(element.imaginary()) + "j";
  return "(" + part(element.to_double()) + as_imaginary(part(element.imaginary())) + ")";
}

// Each part is a column of its own.
std::vector<std::string> format_complex(std::span<const ir::Literal> elements) {
  const DType dtype = ir::real_type(elements.front().dtype);
  std::vector<ir::Literal> reals;
  std::vector<ir::Literal> imaginaries;
  for (const ir::Literal element : elements) {
    reals.push_back({dtype, element.bits});
    imaginaries.push_back({dtype, element.imaginary_bits});
  }
  const FloatColumn column(imaginaries);
  std::vector<std::string> words(elements.size());
  std::ranges::transform(imaginaries, words.begin(),
                         [&](ir::Literal part) { return as_imaginary(column.format(part.to_double())); });
  pad_to_one_width(words, 0);
  std::ranges::transform(format_elements(reals), words, words.begin(), std::plus<>());
  return words;
}

}  // namespace

std::string format_scalar(ir::Literal element) {
  if (element.dtype == bool_) return element.bits != 0 ? "True" : "False";
  if (ir::is_complex(element.dtype)) return format_complex(element);
  return ir::is_float(element.dtype) ? format_float(element.to_double(), element.dtype) : to_string(element);
}

std::vector<std::string> format_elements(std::span<const ir::Literal> elements) {
  const DType dtype = elements.front().dtype;
  if (ir::is_complex(dtype)) return format_complex(elements);
  std::vector<std::string> words;
  words.reserve(elements.size());
  if (ir::is_float(dtype)) {
    const FloatColumn column(elements);
    for (const ir::Literal element : elements) words.push_back(column.format(element.to_double()));
  } else {
    for (const ir::Literal element : elements) words.push_back(format_scalar(element));
  }

  pad_to_one_width(words, dtype == bool_ ? std::string_view("False").size() : 0);
  return words;
}

}  // namespace weft::lazy

#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <sstream>

#include "tests/backends/ops/cases.h"

namespace weft::testing {
namespace {

using ir::Literal;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

double fraction(Random& random) { return std::ldexp(static_cast<double>(random.bits()), -63); }

// Small enough that sums and products of them are exact in f32, in any order.
Literal mild(Random& random, DType dtype) {
  if (ir::is_float(dtype)) return Literal::from_double(random.between(-16, 16) / 4.0);
  if (ir::is_signed_integer(dtype)) return Literal::from_int(random.between(-4, 4));
  return Literal::from_int(random.between(0, dtype == bool_ ? 1 : 8));
}

// Special values, and ordinary ones of every size.
Literal wild(Random& random, DType dtype) {
  if (dtype == bool_ || random.chance(25)) return mild(random, dtype);
  if (!ir::is_float(dtype)) {
    if (random.chance(60)) return Literal::from_int(random.bits());
    return random.among({ir::lowest(dtype), ir::highest(dtype), Literal::from_int(-1), Literal::from_int(0)});
  }
  const double most = greatest(dtype);
  if (random.chance(30)) {
    const double special = random.among({0.0, 0.0, 1.0, 2.5, infinity, not_a_number, most, 1 / most});
    return Literal::from_double(random.chance(50) ? special : -special);
  }
  const int reach = random.among({0, 3, 7, std::ilogb(most)});
  const int exponent = random.between(-reach, reach);
  return Literal::from_double(std::ldexp(fraction(random), exponent));
}

Literal divisor(Random& random, DType dtype) {
  const Literal value = wild(random, dtype).cast(dtype);
  return !ir::is_float(dtype) && value.bits == 0 ? Literal::from_int(3) : value;
}

// Shift counts and exponents.
Literal count(Random& random, DType dtype) {
  return random.chance(20) ? wild(random, dtype) : Literal::from_int(random.between(-2, 66));
}

// What may be summed in any order: integers wrap, and an infinity or NaN wins wherever it is.
Literal term(Random& random, DType dtype) {
  if (!ir::is_float(dtype)) return wild(random, dtype);
  return random.chance(2) ? Literal::from_double(random.among({not_a_number, infinity, -infinity}))
                          : mild(random, dtype);
}

// What may be multiplied in any order. Odd integers never wrap to 0.
Literal factor(Random& random, DType dtype) {
  if (!ir::is_float(dtype)) return Literal::from_int(random.bits() | 1);
  return Literal::from_double(random.among({1.0, -1.0, 2.0, -0.5}));
}

struct Kind {
  Literal (*draw)(Random&, DType);
  std::optional<DType> dtype{};  // If it is not the case's.
};

const std::map<std::string, Kind, std::less<>> kinds{
    {"wild", {wild}},
    {"mild", {mild}},
    {"divisor", {divisor}},
    {"count", {count}},
    {"term", {term}},
    {"factor", {factor}},
    {"positive", {[](Random& random, DType) { return Literal::from_double(std::abs(fraction(random))); }}},
    {"far", {[](Random& random, DType) { return Literal::from_double(4096 + fraction(random)); }}},
    {"sparse", {[](Random& random, DType) { return Literal::from_int(random.chance(8) ? 2 : 0); }}},
    {"dense", {[](Random& random, DType) { return Literal::from_int(random.chance(8) ? 0 : 2); }}},
    {"flag", {mild, bool_}},
    {"place", {wild, i64}},
    {"key", {wild, u64}},
    {"start", {[](Random& random, DType) { return Literal::from_int(random.between(0, 2)); }, i64}},
};

// "3", "n", "2n" or "n+2".
std::int64_t parse_size(const std::string& text, char swept, std::int64_t swept_size) {
  const std::size_t at = text.find_first_not_of("0123456789");
  if (at == std::string::npos) return std::stoll(text);
  const std::map<char, std::int64_t> resting{{'n', 5}, {'m', 3}, {'k', 4}, {'b', 2}, {'c', 3}};
  const std::int64_t size = text[at] == swept ? swept_size : resting.at(text[at]);
  return ((at > 0 ? std::stoll(text) : 1) * size) +
         (at + 1 < text.size() ? std::stoll(text.substr(at + 1)) : 0);
}

// One input, such as "wild[m,n]".
struct Pattern {
  std::string kind;
  std::vector<std::string> sizes;
};

std::vector<Pattern> parse_patterns(const std::string& text) {
  std::vector<Pattern> patterns;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    std::istringstream parts(word.substr(0, word.size() - 1));
    Pattern& pattern = patterns.emplace_back();
    std::getline(parts, pattern.kind, '[');
    for (std::string size; std::getline(parts, size, ',');) pattern.sizes.push_back(size);
  }
  return patterns;
}

constexpr std::string_view all_letters = "nmkbc";

// Those of all inputs, end to end.
std::vector<std::string> axes_of(const OpCase& op) {
  std::vector<std::string> axes;
  for (const Pattern& pattern : parse_patterns(op.inputs))
    axes.insert(axes.end(), pattern.sizes.begin(), pattern.sizes.end());
  return axes;
}

bool mentions(const std::string& axis, char symbol) { return axis.find(symbol) != std::string::npos; }

}  // namespace

std::string letters_of(const OpCase& op) {
  const std::vector<std::string> axes = axes_of(op);
  std::string letters(all_letters);
  std::erase_if(letters, [&](char letter) {
    return std::ranges::none_of(axes, [&](const std::string& axis) { return mentions(axis, letter); });
  });
  return letters;
}

bool is_always_offset(const OpCase& op, char letter) {
  return std::ranges::all_of(
      axes_of(op), [&](const std::string& axis) { return !mentions(axis, letter) || mentions(axis, '+'); });
}

bool sweeps_every_axis(const OpCase& op) {
  return std::ranges::all_of(axes_of(op), [](const std::string& axis) {
    if (axis.find_first_of(all_letters) == std::string::npos) return axis == "1";
    return !mentions(axis, '+') || axis.ends_with("+1");
  });
}

Tensors make_inputs(const OpCase& op, DType dtype, char letter, std::int64_t size, bool marked) {
  std::uint64_t seed = (size << 16) + (letter << 8) + static_cast<int>(dtype);
  for (const char c : op.name) seed = (seed * 31) + c;
  Random random(seed);

  Tensors inputs;
  for (const Pattern& pattern : parse_patterns(op.inputs)) {
    const Kind& kind = kinds.at(pattern.kind);
    const DType own = kind.dtype.value_or(dtype);
    Sizes shape;
    for (const std::string& text : pattern.sizes) shape.push_back(parse_size(text, letter, size));
    const auto draw = [&] {
      const Literal first = kind.draw(random, ir::real_type(own));
      if (!ir::is_complex(own)) return first;
      return Literal::from_parts(first.to_double(), kind.draw(random, ir::real_type(own)).to_double());
    };
    Tensor input = HostTensor::generate(own, shape, draw).upload();
    for (std::size_t axis = 0; marked && axis < shape.size(); ++axis) {
      if (mentions(pattern.sizes[axis], letter)) input = dynamic(input, axis, {&letter, 1});
    }
    inputs.push_back(input);
  }
  return inputs;
}

// By a hash, so that a new case changes the share of no other.
bool is_in_share(const OpCase& op, char letter, std::int64_t size) {
  static const std::uint64_t share = setting("WEFT_SWEEP_SHARE", 1);
  std::uint64_t seed = letter + 256 * size;
  for (const char character : op.name) seed = 31 * seed + character;
  return Random(seed).below(share) == 0;
}

}  // namespace weft::testing

#include "ir/text/size_reader.h"

#include <array>
#include <limits>

#include "ir/diagnostics.h"
#include "ir/text/module.h"
#include "ir/text/names.h"

namespace weft::ir {

Size SizeReader::size() {
  Size sum = term();
  while (scanner_.at("+") || scanner_.at("-")) {
    const Scanner::Position where = scanner_.position();
    const bool subtracts = scanner_.at("-");
    scanner_.expect(subtracts ? "-" : "+");
    const Size right = term();
    sum = computed(where, [&] { return subtracts ? sum - right : sum + right; });
  }
  return sum;
}

Size SizeReader::term() {
  Size left = factor();
  while (true) {
    const Scanner::Position where = scanner_.position();
    const bool multiplies = scanner_.accept("*");
    const bool divides = !multiplies && scanner_.accept("/");
    if (!multiplies && !divides && !scanner_.accept("%")) return left;
    const Size right = factor();
    left = computed(where, [&] {
      if (multiplies) return left * right;
      if (!assumptions_.assume({right, Condition::Relation::nonzero})) fail<ValueError>("the divisor is 0");
      return divides ? floor_div(left, right) : floor_mod(left, right);
    });
  }
}

Size SizeReader::factor() {
  scanner_.limit(scanner_.position(), "the nesting of a size", ++depth_, text_limits::size_depth);
  Size value = operand();
  --depth_;
  return value;
}

Size SizeReader::operand() {
  const Scanner::Position where = scanner_.position();
  if (scanner_.accept("-")) {
    const Size negated = factor();
    return computed(where, [&] { return -negated; });
  }
  if (scanner_.accept("(")) {
    Size inner = size();
    scanner_.expect(")");
    return inner;
  }
  if (const std::string_view word = scanner_.next_word(); !word.empty() && is_digit(word.front()))
    return scanner_.integer(0, std::numeric_limits<std::int64_t>::max());

  const std::string name = scanner_.name("a size");
  if ((name != "min" && name != "max") || !scanner_.accept("(")) return find_(name, where);
  const Size a = size();
  scanner_.expect(",");
  const Size b = size();
  scanner_.expect(")");
  return computed(where, [&] { return name == "min" ? min(a, b) : max(a, b); });
}

// The limit holds at every step, since products of sums grow exponentially.
Size SizeReader::computed(Scanner::Position where, FunctionRef<Size()> compute) const {
  Size size;
  scanner_.blame(where, "size", [&] { size = compute(); });
  scanner_.limit(where, "the number of factors in a size", size.weight(), text_limits::size_weight);
  return size;
}

Type SizeReader::type() {
  const Scanner::Position where = scanner_.position();
  Type type{bool_};
  while (!scanner_.accept(name(type.dtype))) {
    if (type.dtype == dtype_table.back().dtype) scanner_.expected("a type such as f32[n,4]");
    type.dtype = static_cast<DType>(static_cast<int>(type.dtype) + 1);
  }
  scanner_.list("[", "]", [&] {
    const Scanner::Position extent = scanner_.position();
    type.shape.push_back(size());
    if (type.shape.back().is_constant() && type.shape.back().constant() < 0)
      scanner_.reject(extent, "an extent cannot be negative");
  });
  check_limits(where, type);
  return type;
}

Condition SizeReader::condition() {
  using enum Condition::Relation;
  struct Comparison {
    std::string_view sign;
    Condition::Relation relation;
    int direction;  // The condition is on direction * (left - right) - margin.
    int margin;
  };
  static constexpr std::array<Comparison, 6> comparisons{{{"==", zero, 1, 0},
                                                          {"!=", nonzero, 1, 0},
                                                          {"<=", nonnegative, -1, 0},
                                                          {">=", nonnegative, 1, 0},
                                                          {"<", nonnegative, -1, 1},
                                                          {">", nonnegative, 1, 1}}};
  const Size left = size();
  const Scanner::Position where = scanner_.position();
  for (const Comparison& comparison : comparisons) {
    if (!scanner_.accept(comparison.sign)) continue;
    const Size right = size();
    return {computed(where, [&] { return (left - right) * comparison.direction - comparison.margin; }),
            comparison.relation};
  }
  scanner_.expected("==, !=, <, <=, > or >=");
}

void SizeReader::check_limits(Scanner::Position where, const Type& type) const {
  scanner_.limit(where, "the rank", type.rank(), text_limits::rank);
  std::int64_t terms = 1;
  Size bytes = byte_width(type.dtype);
  for (const Size& extent : type.shape) {
    scanner_.limit(where, "the number of factors in a size", extent.weight(), text_limits::size_weight);
    terms *= std::max<std::int64_t>(std::ssize(extent.terms()) + (extent.constant() != 0 ? 1 : 0), 1);
    scanner_.limit(where, "the number of terms in the product of a shape", terms, text_limits::shape_terms);
    // Extents of 0 are left out, so that no stride overflows either.
    if (extent.is_constant() && extent != 0) scanner_.blame(where, "type", [&] { bytes = bytes * extent; });
  }
}

}  // namespace weft::ir

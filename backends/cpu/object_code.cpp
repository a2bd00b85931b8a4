// The size comes first, as numbers in prefix order, and the object file fills the rest.
#include "backends/cpu/object_code.h"

#include <fmt/format.h>

#include <locale>
#include <sstream>

namespace weft::cpu {
namespace {

std::string size_as_numbers(const ir::Size& size) {
  std::string text = fmt::format(" {} {}", size.constant(), size.terms().size());
  for (const ir::Term& term : size.terms()) {
    text += fmt::format(" {} {}", term.coefficient, term.factors.size());
    for (const ir::Atom& atom : term.factors) {
      text += fmt::format(" {}", static_cast<int>(atom.kind));
      text += atom.kind == ir::Atom::Kind::symbol
                  ? fmt::format(" {} {:d}", atom.symbol->slot, atom.symbol->nonnegative)
                  : size_as_numbers(atom.argument) + size_as_numbers(atom.divisor);
    }
  }
  return text;
}

template <class Number = std::int64_t>
Number read_number(std::istream& in) {
  Number number{};
  in >> number;
  return number;
}

ir::Size read_size(std::istream& in);

ir::Size read_atom(std::istream& in) {
  const auto kind = static_cast<ir::Atom::Kind>(read_number(in));
  // Braces fix the order of the reads.
  if (kind != ir::Atom::Kind::symbol)
    return ir::to_size({.kind = kind, .argument = read_size(in), .divisor = read_size(in)});
  const int slot = read_number<int>(in);
  return ir::make_symbol({.nonnegative = read_number<bool>(in), .slot = slot});
}

ir::Size read_size(std::istream& in) {
  ir::Size sum = read_number(in);
  for (std::int64_t terms = read_number(in); terms > 0; --terms) {
    ir::Size term = read_number(in);
    for (std::int64_t factors = read_number(in); factors > 0; --factors) term = term * read_atom(in);
    sum = sum + term;
  }
  return sum;
}

}  // namespace

std::string ObjectCode::to_bytes() const { return size_as_numbers(scratch_bytes) + '\n' + file; }

ObjectCode ObjectCode::from_bytes(const std::string& bytes) {
  const std::size_t end = bytes.find('\n');
  std::istringstream numbers(bytes.substr(0, end));
  numbers.imbue(std::locale::classic());
  return {bytes.substr(end + 1), read_size(numbers)};
}

}  // namespace weft::cpu

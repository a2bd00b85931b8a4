// Sizes as text, with min and max restored where that is shorter than the canonical form.
#include <fmt/core.h>

#include <algorithm>

#include "ir/size/size.h"

namespace weft::ir {
namespace {

std::string grouped(const Size& size, const SymbolNamer& namer) {
  const std::string text = to_string(size, namer);
  return size.is_constant() || size.as_symbol() ? text : "(" + text + ")";
}

std::string atom_text(const Atom& atom, bool is_factor, const SymbolNamer& namer) {
  if (atom.kind == Atom::Kind::symbol) return namer ? namer(atom.symbol) : atom.symbol->name;
  if (atom.kind == Atom::Kind::positive_part)
    return fmt::format("max({},0)", to_string(atom.argument, namer));
  const std::string text = grouped(atom.argument, namer) + "/" + grouped(atom.divisor, namer);
  return is_factor ? "(" + text + ")" : text;
}

std::string term_text(const Term& term, const SymbolNamer& namer) {
  std::string text = term.coefficient == 1    ? "+"
                     : term.coefficient == -1 ? "-"
                                              : fmt::format("{:+}*", term.coefficient);
  const bool is_product = term.coefficient != 1 || term.factors.size() > 1;
  for (const Atom& atom : term.factors) text += atom_text(atom, is_product, namer) + "*";
  text.pop_back();
  return text;
}

std::string sum_text(const Size& size, const SymbolNamer& namer) {
  std::vector<std::string> parts;
  for (const Term& term : size.terms()) parts.push_back(term_text(term, namer));
  if (size.constant() != 0) parts.push_back(fmt::format("{:+}", size.constant()));
  std::ranges::stable_partition(parts, [](const std::string& part) { return part.front() == '+'; });
  std::string text;
  for (const std::string& part : parts) text += part;
  return text.front() == '+' ? text.substr(1) : text;
}

}  // namespace

std::string to_string(const Size& size, const SymbolNamer& namer) {
  if (size.is_constant()) return std::to_string(size.constant());
  const Term& last = size.terms().back();
  const Atom& atom = last.factors.front();
  if (last.factors.size() == 1 && atom.kind == Atom::Kind::positive_part && std::abs(last.coefficient) == 1) {
    // rest + max(a, 0) is max(rest + a, rest), and rest - max(a, 0) is min(rest - a, rest).
    const Size rest = size - to_size(atom) * last.coefficient;
    const Size other = rest + atom.argument * last.coefficient;
    if (rest.weight() + other.weight() < size.weight()) {
      const bool rest_first = rest.weight() > other.weight();
      return fmt::format("{}({},{})", last.coefficient > 0 ? "max" : "min",
                         to_string(rest_first ? rest : other, namer),
                         to_string(rest_first ? other : rest, namer));
    }
  }
  return sum_text(size, namer);
}

}  // namespace weft::ir

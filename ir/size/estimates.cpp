#include <algorithm>
#include <cmath>

#include "ir/size/size.h"

namespace weft::ir {
namespace {

// A minimum is a difference that cancels. The 64 bits of a long double keep the product of two exact.
constexpr long double vast_extent = 1 << 24;

long double interpolate(const Size& size, const auto& value_of) {
  auto sum = static_cast<long double>(size.constant());
  for (const Term& term : size.terms()) {
    auto value = static_cast<long double>(term.coefficient);
    for (const Atom& atom : term.factors) {
      if (atom.kind == Atom::Kind::symbol) {
        value *= atom.symbol->bound ? 0 : value_of(*atom.symbol);
      } else if (atom.kind == Atom::Kind::floor_div) {
        value *= interpolate(atom.argument, value_of) / std::max(interpolate(atom.divisor, value_of), 1.0L);
      } else {
        value *= std::max(interpolate(atom.argument, value_of), 0.0L);
      }
    }
    sum += value;
  }
  return sum;
}

// A difference of symbols, such as n - m or n - m + 1, says nothing about its own size, and is `unknown`.
double estimate(const Size& size, long double unknown, const auto& value_of) {
  if (size.is_constant()) return static_cast<double>(size.constant());
  const long double value = interpolate(size, value_of);
  const bool cancels = value <= 0 || (value == 1 && size.constant() == 1);
  return static_cast<double>(cancels ? unknown : std::max(value, 1.0L));
}

double with_symbols_at(const Size& size, long double extent) {
  return estimate(size, extent, [=](const SymbolInfo&) { return extent; });
}

}  // namespace

double nominal(const Size& size) {
  return estimate(size, usual_extent,
                  [](const SymbolInfo& symbol) { return static_cast<long double>(symbol.typical); });
}

double asymptotic(const Size& size) { return with_symbols_at(size, vast_extent); }

int degree(const Size& size) {
  if (size.is_constant()) return 0;
  return static_cast<int>(std::lround(std::log2(with_symbols_at(size, 2 * vast_extent) / asymptotic(size))));
}

}  // namespace weft::ir

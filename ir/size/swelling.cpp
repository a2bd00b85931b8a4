#include "ir/size/swelling.h"

#include <algorithm>

namespace weft::ir {

double swelling(const Size& size, const Size& other) {
  if (size == other) return 1;
  const auto ratio = [&](const Symbol& growing) {
    const Substitution rest = [&](const Symbol& symbol) {
      return symbol == growing || symbol->bound ? std::nullopt : std::optional<Size>(1);
    };
    return asymptotic(substitute(size, rest)) / std::max(asymptotic(substitute(other, rest)), 1.0);
  };
  double most = size.is_constant() ? ratio(nullptr) : 0;
  for_each_symbol(size, [&](const Symbol& symbol) { most = std::max(most, ratio(symbol)); });
  return most;
}

}  // namespace weft::ir

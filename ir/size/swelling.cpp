#include "ir/size/swelling.h"

#include <algorithm>

namespace weft::ir {

double swelling(const Size& size, const Size& other) {
  if (size == other) return 1;
  const auto ratio_at = [&](const Symbol& growing, std::int64_t others) {
    const Substitution rest = [&](const Symbol& symbol) {
      return symbol == growing || symbol->bound ? std::nullopt : std::optional<Size>(others);
    };
    return asymptotic(substitute(size, rest)) / std::max(asymptotic(substitute(other, rest)), 1.0);
  };
  // A factor such as n - 1 or width / 2 vanishes at 1, and would hide the others.
  const auto ratio = [&](const Symbol& growing) {
    const double least = ratio_at(growing, 1);
    return least > 0 ? least : ratio_at(growing, usual_extent);
  };
  double most = size.is_constant() ? ratio(nullptr) : 0;
  for_each_symbol(size, [&](const Symbol& symbol) { most = std::max(most, ratio(symbol)); });
  return most;
}

}  // namespace weft::ir

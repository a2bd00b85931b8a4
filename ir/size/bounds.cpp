// Proves `size >= 0` by removing one atom at a time, each for the bound that makes the size least.
#include <algorithm>

#include "ir/diagnostics.h"
#include "ir/size/size.h"

namespace weft::ir {
namespace {

// A proof may branch at every atom, so each gets this many steps before it gives up.
constexpr int proof_steps = 200;

// Atoms leave in descending rank: a loop index before the sizes that bound it, and an atom before
// those inside it. A size without a range has nothing to be replaced by.
using Rank = std::pair<std::uint64_t, std::int64_t>;

Rank rank(const Atom& atom) {
  if (atom.symbol) return {atom.symbol->bound ? atom.symbol->serial : 0, atom.symbol->most ? 1 : 0};
  std::uint64_t newest_index = 0;
  for (const Size& part : {atom.argument, atom.divisor}) {
    for_each_symbol(part, [&](const Symbol& symbol) {
      if (symbol->bound) newest_index = std::max(newest_index, symbol->serial);
    });
  }
  return {newest_index, 1 + atom.argument.weight() + atom.divisor.weight()};
}

class Prover {
 public:
  bool nonnegative(const Size& size) {
    if (size.is_constant()) return size.constant() >= 0;
    if (--steps_ < 0) return false;
    if (has_only_nonnegative_terms(size)) return true;

    const Atom* chosen = nullptr;
    Rank best{0, 0};
    for (const Term& term : size.terms()) {
      for (const Atom& atom : term.factors) {
        if (const Rank candidate = rank(atom); candidate > best) {
          best = candidate;
          chosen = &atom;
        }
      }
    }
    return chosen != nullptr && eliminate(size, *chosen);
  }

 private:
  bool is_nonnegative(const Atom& atom) {
    if (atom.kind == Atom::Kind::symbol) return atom.symbol->nonnegative;
    return atom.kind == Atom::Kind::positive_part ||
           (nonnegative(atom.argument) && nonnegative(atom.divisor));
  }

  bool has_only_nonnegative_terms(const Size& size) {
    return size.constant() >= 0 &&
           std::ranges::all_of(size.terms(), [](const Term& term) { return term.coefficient > 0; }) &&
           std::ranges::all_of(size.terms(), [&](const Term& term) {
             return std::ranges::all_of(term.factors, [&](const Atom& atom) { return is_nonnegative(atom); });
           });
  }

  // Writes `size` as `slope * atom + rest`, and bounds the atom on the side that the slope's sign asks for.
  bool eliminate(const Size& size, const Atom& atom) {
    Size slope = 0;
    for (const Term& term : size.terms()) {
      const auto power = std::ranges::count(term.factors, atom);
      if (power > 1) return false;
      if (power == 0) continue;
      Size cofactor = term.coefficient;
      for (const Atom& other : term.factors) cofactor = other == atom ? cofactor : cofactor * to_size(other);
      slope = slope + cofactor;
    }
    const Size rest = size - slope * to_size(atom);
    const bool rising = nonnegative(slope);
    if (!rising && !nonnegative(-slope)) return false;
    const auto holds_at = [&](const Size& value) { return nonnegative(slope * value + rest); };

    switch (atom.kind) {
      case Atom::Kind::symbol:
        if (atom.symbol->most) return holds_at(rising ? atom.symbol->least : *atom.symbol->most);
        return holds_at(rising ? Size(0) : atom.symbol->bound.value_or(0) - 1);
      case Atom::Kind::positive_part:
        return rising ? holds_at(atom.argument) || holds_at(0) : holds_at(atom.argument) && holds_at(0);
      case Atom::Kind::floor_div:
        return (rising && is_nonnegative(atom) && holds_at(0)) ||
               eliminate_quotient(atom, slope, rest, rising);
    }
    return false;
  }

  // For b > 0, b * floor(a / b) lies in [a - b + 1, a].
  bool eliminate_quotient(const Atom& quotient, const Size& slope, const Size& rest, bool rising) {
    const Size& divisor = quotient.divisor;
    if (!nonnegative(divisor)) return false;
    const Size multiple = rising ? quotient.argument - divisor + 1 : quotient.argument;
    if (const auto scale = exact_div(slope, divisor)) return nonnegative(*scale * multiple + rest);
    if (slope == divisor || slope == -divisor) return nonnegative((rising ? multiple : -multiple) + rest);
    return nonnegative(slope * multiple + divisor * rest + divisor -
                       1);  // An integer above -1 is at least 0.
  }

  int steps_ = proof_steps;
};

}  // namespace

bool provably_nonnegative(const Size& size) {
  try {
    return Prover().nonnegative(size);
  } catch (const LimitError&) {
    return false;  // A bound overflowed, which says nothing about the size itself.
  }
}

}  // namespace weft::ir

#include "ir/size/guards.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace weft::ir {
namespace {

using Relation = Condition::Relation;

// Solves `difference == 0` for the newest symbol that allows it, so that the inputs' symbols remain.
std::optional<std::pair<Symbol, Size>> solve(const Size& difference) {
  std::optional<std::pair<Symbol, Size>> solution;
  for (const Term& term : difference.terms()) {
    const Symbol& symbol = term.factors.front().symbol;
    if (term.factors.size() != 1 || !symbol || (solution && solution->first->serial > symbol->serial))
      continue;
    const Size rest = difference - Size(symbol) * term.coefficient;
    if (depends_on(rest, symbol)) continue;
    if (auto value = exact_div(-rest, term.coefficient)) solution.emplace(symbol, std::move(*value));
  }
  return solution;
}

// Of all the numbers that are written in it.
double magnitude(const Size& size) {
  double total = std::abs(static_cast<double>(size.constant()));
  for (const Term& term : size.terms()) {
    total += std::abs(static_cast<double>(term.coefficient));
    for (const Atom& atom : term.factors) total += magnitude(atom.argument) + magnitude(atom.divisor);
  }
  return total;
}

}  // namespace

bool Condition::holds(std::span<const std::int64_t> slots) const { return holds_for(size.evaluate(slots)); }

bool Condition::holds_for(std::int64_t value) const {
  return relation == Relation::nonnegative ? value >= 0 : (value == 0) == (relation == Relation::zero);
}

std::string to_string(const Condition& condition, const SymbolNamer& namer) {
  Size right = std::max<std::int64_t>(-condition.size.constant(), 0);
  for (const Term& term : condition.size.terms()) {
    if (term.coefficient > 0) continue;
    Size negated = -term.coefficient;
    for (const Atom& atom : term.factors) negated = negated * to_size(atom);
    right = right + negated;
  }
  const Size left = condition.size + right;
  if (condition.relation == Relation::nonnegative) {
    return fmt::format("{} <= {}", to_string(right, namer), to_string(left, namer));
  }
  const bool swap = left.is_constant();
  return fmt::format(
      "{} {} {}", to_string(swap ? right : left, namer),
      condition.relation == Relation::zero ? "==" : "!=", to_string(swap ? left : right, namer));
}

Guards& Guards::unrecorded() {
  static Guards& shared = *[] {
    auto* guards = new Guards;  // Never freed, so that tensors work while statics are destroyed.
    guards->recording_ = false;
    return guards;
  }();
  return shared;
}

bool Guards::equal(const Size& a, const Size& b) {
  if (!recording_ || (a.is_constant() && b.is_constant())) return a.value() == b.value();
  const Size left = resolve(a);
  const Size right = resolve(b);
  const Size difference = left - right;
  if (difference.is_constant()) return difference == 0;
  if (difference.value() == 0) {
    assume({difference, Relation::zero});
    unify(left, right);
    return true;
  }
  if (!provably_nonnegative(difference - 1) && !provably_nonnegative(-difference - 1)) {
    assume({difference, Relation::nonzero});
  }
  return false;
}

bool Guards::at_most(const Size& a, const Size& b) {
  if (!recording_ || (a.is_constant() && b.is_constant())) return a.value() <= b.value();
  const Size slack = resolve(b) - resolve(a);
  // Proofs come first: a loop index has no current value worth reading.
  if (provably_nonnegative(slack)) return true;
  if (provably_nonnegative(-slack - 1)) return false;
  const bool holds = slack.value() >= 0;
  assume({holds ? slack : -slack - 1, Relation::nonnegative});
  return holds;
}

std::int64_t Guards::pin(const Size& size) {
  const std::int64_t value = size.value();
  equal(size, value);
  return value;
}

Size Guards::resolve(const Size& size) const {
  if (size.is_constant() || conditions_.empty()) return size;
  Size resolved = substitute_solved(size);
  // One pass in order is enough, since a rewrite's right side was resolved when it was made.
  for (const auto& [from, to] : rewrites_) {
    if (resolved == from) resolved = to;
  }
  return resolved;
}

std::vector<Condition> Guards::open_conditions() const {
  std::vector<Condition> open;
  for (Condition condition : conditions_) {
    condition.size = substitute_solved(condition.size);
    const bool met = condition.size.is_constant() ||
                     (condition.relation == Relation::nonnegative && provably_nonnegative(condition.size));
    if (!met && std::ranges::find(open, condition) == open.end()) open.push_back(std::move(condition));
  }
  return open;
}

Size Guards::substitute_solved(const Size& size) const {
  return substitute(size, [this](const Symbol& symbol) {
    const auto found = solved_.find(symbol);
    return found == solved_.end() ? std::nullopt : std::optional(found->second);
  });
}

void Guards::assume(Condition condition) {
  if (std::ranges::find(conditions_, condition) == conditions_.end())
    conditions_.push_back(std::move(condition));
}

void Guards::unify(const Size& a, const Size& b) {
  const auto solution = solve(a - b);
  if (!solution) {
    // Only finitely many sizes are simpler than any one, so a graph that is typed again and again settles.
    const bool keep_a = std::pair(a.weight(), magnitude(a)) <= std::pair(b.weight(), magnitude(b));
    rewrites_.emplace_back(keep_a ? b : a, keep_a ? a : b);
    return;
  }
  const auto& [symbol, value] = *solution;
  for (auto& entry : solved_) entry.second = substitute(entry.second, symbol, value);
  solved_.emplace(symbol, value);
  // What could not be solved before may be now.
  for (const auto& [from, to] : std::exchange(rewrites_, {})) {
    const Size left = resolve(from);
    const Size right = resolve(to);
    if (left != right) unify(left, right);
  }
}

}  // namespace weft::ir

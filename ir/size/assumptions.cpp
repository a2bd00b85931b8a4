#include "ir/size/assumptions.h"

namespace weft::ir {
namespace {

// Whether the condition holds for all values of its symbols, or for none. Nothing where that is unknown.
std::optional<bool> decide(const Condition& condition) {
  const Size& size = condition.size;
  const bool is_negative = provably_nonnegative(-size - 1);
  if (condition.relation == Condition::Relation::nonnegative) {
    if (is_negative || provably_nonnegative(size)) return !is_negative;
  } else if (size == 0 || is_negative || provably_nonnegative(size - 1)) {
    return (size == 0) == (condition.relation == Condition::Relation::zero);
  }
  return std::nullopt;
}

}  // namespace

bool Assumptions::assume(Condition condition) {
  if (const auto answer = decide(condition)) return *answer;
  // So that a == b and b == a are one fact.
  if (condition.relation != Condition::Relation::nonnegative &&
      condition.size.terms().front().coefficient < 0)
    condition.size = -condition.size;
  if (known_[condition.relation].insert(condition.size).second) conditions_.push_back(std::move(condition));
  return true;
}

}  // namespace weft::ir

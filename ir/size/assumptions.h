#pragma once

#include <set>

#include "ir/size/guards.h"

namespace weft::ir {

/// Stands in for Guards where symbols have no current values, as in a program that was read from text. It
/// grants every fact that the algebra cannot refute, and keeps those that it cannot prove for each call to
/// check.
class Assumptions {
 public:
  /// Whether `a == b` can hold.
  bool equal(const Size& a, const Size& b) { return assume({a - b, Condition::Relation::zero}); }
  /// Whether `a <= b` can hold.
  bool at_most(const Size& a, const Size& b) { return assume({b - a, Condition::Relation::nonnegative}); }
  /// Whether `condition` can hold.
  bool assume(Condition condition);

  /// What was granted without proof, in order and once each.
  [[nodiscard]] const std::vector<Condition>& conditions() const { return conditions_; }

 private:
  std::vector<Condition> conditions_;
  std::map<Condition::Relation, std::set<Size, SizeOrder>> known_;
};

}  // namespace weft::ir

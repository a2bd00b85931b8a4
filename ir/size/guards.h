#pragma once

#include <map>
#include <utility>
#include <vector>

#include "ir/size/size.h"

namespace weft::ir {

/// A fact about symbols that some code relies on.
struct Condition {
  /// How `size` compares with zero.
  enum class Relation : std::uint8_t { zero, nonzero, nonnegative };
  Size size;
  Relation relation = Relation::zero;

  /// Whether the fact holds with each symbol read from its slot.
  [[nodiscard]] bool holds(std::span<const std::int64_t> slots) const;
  /// The same with each symbol at its current value.
  [[nodiscard]] bool holds_now() const { return holds_for(size.value()); }
  /// Whether `value` is related to zero in that way.
  [[nodiscard]] bool holds_for(std::int64_t value) const;
  friend bool operator==(const Condition&, const Condition&) = default;
};

/// The fact as text, such as "m == 2*batch".
std::string to_string(const Condition& condition, const SymbolNamer& namer = {});

/// Answers questions about sizes. What the algebra cannot prove is read from the symbols' current
/// values and recorded as a condition, so whatever was built on the answers is right wherever
/// conditions() hold. An equality also becomes a substitution, which resolve() applies.
class Guards {
 public:
  /// Guards that only read current values and keep nothing, for use by any thread.
  static Guards& unrecorded();

  /// Whether `a == b`.
  bool equal(const Size& a, const Size& b);
  /// Whether `a <= b`.
  bool at_most(const Size& a, const Size& b);
  /// The current value, to which `size` is then fixed.
  std::int64_t pin(const Size& size);

  /// `size` rewritten by the equalities so far.
  [[nodiscard]] Size resolve(const Size& size) const;
  /// All that was assumed, in order.
  [[nodiscard]] const std::vector<Condition>& conditions() const { return conditions_; }
  /// Those of the conditions that resolved sizes do not meet by their form alone.
  [[nodiscard]] std::vector<Condition> open_conditions() const;

 private:
  void assume(Condition condition);
  void unify(const Size& a, const Size& b);
  [[nodiscard]] Size substitute_solved(const Size& size) const;

  bool recording_ = true;
  std::vector<Condition> conditions_;
  std::map<Symbol, Size> solved_;                // No right side mentions a solved symbol.
  std::vector<std::pair<Size, Size>> rewrites_;  // Equalities that no symbol can be solved from.
};

}  // namespace weft::ir

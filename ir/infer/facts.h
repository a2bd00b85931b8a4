#pragma once

#include <algorithm>

#include "ir/infer.h"
#include "ir/size/assumptions.h"

namespace weft::ir {

/// What the type rules ask their questions of: Guards, which know the symbols' values, or Assumptions, which
/// do not. It refers to one or the other.
class Facts {
 public:
  explicit Facts(Guards& guards) : guards_(&guards) {}                      ///< From guards.
  explicit Facts(Assumptions& assumptions) : assumptions_(&assumptions) {}  ///< From assumptions.

  /// Whether the symbols have values, which errors then show.
  [[nodiscard]] bool has_values() const { return guards_ != nullptr; }
  /// Whether `a == b`.
  bool equal(const Size& a, const Size& b) {
    return has_values() ? guards_->equal(a, b) : assumptions_->equal(a, b);
  }
  /// Whether `a <= b`.
  bool at_most(const Size& a, const Size& b) {
    return has_values() ? guards_->at_most(a, b) : assumptions_->at_most(a, b);
  }

  /// Whether the two have one rank and equal sizes.
  bool equal_shapes(std::span<const Size> a, std::span<const Size> b);
  /// Broadcasts `shape` with `other` in place; false if they do not fit.
  bool broadcast_into(Shape& shape, std::span<const Size> other);
  /// Whether `shape` broadcasts to `target`.
  bool broadcasts_to(const Shape& shape, const Shape& target);
  /// The shape that the operands broadcast to, or else a ShapeError.
  [[gnu::always_inline]] Shape broadcast_all(OperandTypes operands) {
    // Most often all have one shape, or are numbers.
    const Shape* common = &operands.front()->shape;
    const auto agrees = [&](const Type* operand) {
      if (common->empty()) common = &operand->shape;
      return operand->shape.empty() || operand->shape == *common;
    };
    if (std::ranges::all_of(operands.subspan(1), agrees)) return *common;
    return broadcast_unequal(operands);
  }

  /// "f32[2,3] and f32[4]".
  [[nodiscard]] std::string describe(OperandTypes operands) const;

 private:
  Shape broadcast_unequal(OperandTypes operands);

  Guards* guards_ = nullptr;
  Assumptions* assumptions_ = nullptr;
};

}  // namespace weft::ir

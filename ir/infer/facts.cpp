#include "ir/infer/facts.h"

#include "ir/diagnostics.h"

namespace weft::ir {
namespace {

std::optional<Size> broadcast_sizes(const Size& a, const Size& b, Assumptions& assumptions) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (!assumptions.equal(a, b)) return std::nullopt;
  return b.is_constant() ? b : a;
}

std::optional<Size> broadcast_sizes(const Size& a, const Size& b, Guards& guards) {
  if (guards.resolve(a) == 1) return b;
  if (guards.resolve(b) == 1) return a;
  // Only the question that the answer rests on is asked, since each one asked becomes a guard.
  if (a.value() == b.value()) return guards.equal(a, b) && b.is_constant() ? b : a;
  if (a.value() == 1 && guards.equal(a, 1)) return b;
  if (b.value() == 1 && guards.equal(b, 1)) return a;
  guards.equal(a, b);  // A program that catches the error depends on the mismatch.
  guards.equal(a, 1);
  guards.equal(b, 1);
  return std::nullopt;
}

}  // namespace

bool Facts::equal_shapes(std::span<const Size> a, std::span<const Size> b) {
  return std::ranges::equal(a, b, [&](const Size& x, const Size& y) { return equal(x, y); });
}

bool Facts::broadcast_into(Shape& shape, std::span<const Size> other) {
  if (other.size() > shape.size()) shape.insert(shape.begin(), other.size() - shape.size(), 1);
  const std::size_t lead = shape.size() - other.size();
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    auto size = has_values() ? broadcast_sizes(shape[lead + axis], other[axis], *guards_)
                             : broadcast_sizes(shape[lead + axis], other[axis], *assumptions_);
    if (!size) return false;
    shape[lead + axis] = std::move(*size);
  }
  return true;
}

bool Facts::broadcasts_to(const Shape& shape, const Shape& target) {
  Shape stretched = target;
  return broadcast_into(stretched, shape) && equal_shapes(stretched, target);
}

Shape Facts::broadcast_unequal(OperandTypes operands) {
  Shape shape = operands.front()->shape;
  for (const Type* operand : operands.subspan(1)) {
    if (!broadcast_into(shape, operand->shape)) fail<ShapeError>("cannot broadcast {}", describe(operands));
  }
  return shape;
}

std::string Facts::describe(OperandTypes operands) const {
  std::string text;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    text += i == 0 ? "" : i + 1 == operands.size() ? " and " : ", ";
    text += has_values() ? ir::describe(*operands[i]) : to_string(*operands[i]);
  }
  return text;
}

}  // namespace weft::ir

// How the linear ops move masks. A mask stays as small as it can: it grows along an axis only where it comes
// to vary.
#include <algorithm>
#include <cmath>

#include "ir/diagnostics.h"
#include "ir/index.h"
#include "ir/matrices.h"
#include "ir/scatter.h"
#include "ir/transforms/live/masks.h"

namespace weft::ir::autodiff {
namespace {

// The axes that the two shapes share at either end keep their part of the mask.
Expr reshaped_mask(Expr mask, Shape from, const Shape& to) {
  Shape result = to;
  int first = 0;
  int last = mask.rank();
  auto begin = result.begin();
  auto end = result.end();
  while (first < last && begin != end && (from[first] == *begin || from[first] == 1 || *begin == 1)) {
    if (from[first] == *begin) {
      *begin++ = from[first] = mask.extent(first);
      ++first;
    } else if (from[first] == 1) {
      ++first;
    } else {
      ++begin;
    }
  }
  while (first < last && begin != end && (from[last - 1] == end[-1] || from[last - 1] == 1 || end[-1] == 1)) {
    if (from[last - 1] == end[-1]) {
      --last;
      *--end = from[last] = mask.extent(last);
    } else if (from[last - 1] == 1) {
      --last;
    } else {
      --end;
    }
  }
  const Shape own = mask.shape();
  if (std::any_of(own.begin() + first, own.begin() + last, [](const Size& size) { return size != 1; }))
    return reshape(broadcast(mask, std::move(from)), std::move(result));
  std::fill(begin, end, 1);
  return reshape(mask, std::move(result));
}

// The masks of `pieces`, each as long as its piece along `axes`, and all alike along the others.
Exprs masks_to_join(const TrackedValues& pieces, const IndexedAxes& axes) {
  Shape shape(pieces.front().value.rank(), 1);
  for (const Tracked& piece : pieces) {
    for (int other = 0; other < std::ssize(shape); ++other) {
      if (varies(piece.live, other)) shape[other] = piece.live.extent(other);
    }
  }
  Exprs masks;
  for (const Tracked& piece : pieces)
    masks.push_back(mask_of(piece, axes.spliced(shape, piece.value.shape())));
  return masks;
}

// Whether `pieces` have one mask, which serves for any lengths along `axes`.
bool share_a_mask(const TrackedValues& pieces, const IndexedAxes& axes) {
  const Expr first = pieces.front().live;
  for (int axis = axes.first; axes.contains(axis); ++axis) {
    if (varies(first, axis)) return false;
  }
  return std::ranges::all_of(pieces, [&](const Tracked& piece) {
    return first && piece.live ? piece.live.value() == first.value() : !first && !piece.live;
  });
}

// The mask of a move other than a scatter is the same move of its floating operands' masks.
Expr mask_of_move(const Operation& operation, const TrackedValues& x) {
  const IndexedAxes axes(operation, x.size());
  TrackedValues pieces = x;
  std::erase_if(pieces, [](const Tracked& operand) { return !operand.linear; });
  if (share_a_mask(pieces, axes)) return x[0].live;
  const Exprs masks = masks_to_join(pieces, axes);
  Exprs operands;
  for (auto mask = masks.begin(); const Tracked& operand : x)
    operands.push_back(operand.linear ? *mask++ : operand.value);
  return op(operation, operands);
}

Expr scattered_mask(const Operation& operation, const TrackedValues& x) {
  const Tracked& self = x.front();
  const Tracked& updates = x.back();
  const bool adds = operation.op == Op::scatter_reduce;
  if (!self.live && adds) return {};
  const IndexedAxes axes(operation, x.size());
  Shape slots = self.value.shape();
  Shape writes = updates.value.shape();
  Exprs operands;
  for (const Tracked& operand : x) operands.push_back(operand.linear ? operand.live : operand.value);
  for (int other = 0; other < std::ssize(slots); ++other) {
    if (!axes.contains(other) && slots[other] == writes[other] &&
        std::ranges::none_of(operands, [&](Expr operand) { return varies(operand, other); }))
      slots[other] = writes[other] = 1;
  }
  operands.front() = mask_of(self, slots);
  operands.back() = mask_of(updates, writes);
  const ScatterLayout layout{axes.first, updates.live && adds ? Combine::max : Combine::overwrite};
  return op(layout.operation(Op::scatter), operands);
}

Expr chosen_mask(Expr condition, Expr yes, Expr no, int rank) {
  const Node* maker = condition.producer();
  if (maker != nullptr && maker->op() == Op::broadcast_to)
    condition = {condition.builder(), maker->operands.front()};
  condition = with_rank(condition, rank);
  const Expr by_yes = both(condition, aligned(yes, rank));
  return either(by_yes, both(~condition, aligned(no, rank)));
}

// Whether 0 stays 0 when it is multiplied or divided by `factor`.
bool is_harmless(Expr factor) {
  const Node* maker = factor.producer();
  const std::optional<Literal> number = maker != nullptr ? literal_of(maker->operation) : std::nullopt;
  return number && std::isnormal(number->to_double());
}

// The mask of the result of a node that multiplies by nothing. Each floating operand is linear.
Expr result_mask(const Operation& operation, const TrackedValues& x, const Shape& result) {
  const auto rank = static_cast<int>(result.size());
  switch (operation.op) {
    case Op::copy:
    case Op::cast:
    case Op::neg:
    case Op::real:
    case Op::imag:
    case Op::conj:
      return x[0].live;
    case Op::make_complex:
    case Op::add:
    case Op::sub:
      return x[0].live && x[1].live ? either(aligned(x[0].live, rank), aligned(x[1].live, rank)) : Expr();
    case Op::fft:
      return any_live(x[0], {operation.axis()});
    case Op::where:
      return chosen_mask(x[0].value, x[1].live, x[2].live, rank);
    case Op::scatter:
    case Op::scatter_reduce:
      return scattered_mask(operation, x);
    default:
      if (info(operation.op).kind == OpKind::move) return mask_of_move(operation, x);
      ensure(info(operation.op).kind == OpKind::view || operation.op == Op::reduce_sum,
             "a tangent went through an op that is not linear");
      return moved_mask(operation, x[0], result);
  }
}

}  // namespace

Expr moved_mask(const Operation& operation, const Tracked& x, const Shape& result) {
  if (info(operation.op).kind == OpKind::reduction) {
    const Expr any = any_live(x, operation.axes());
    if (!any) return {};
    Shape shape = any.shape();
    for (std::size_t i = operation.axes().size(); i-- > 0;) shape.erase(shape.begin() + operation.axes()[i]);
    return reshape(any, std::move(shape));
  }
  if (!x.live) return {};
  if (operation.op == Op::reshape) return reshaped_mask(x.live, x.value.shape(), result);
  if (operation.op == Op::broadcast_to) return with_rank(x.live, static_cast<int>(result.size()));
  if (operation.op == Op::transpose) return op(operation, {x.live});
  if (!operation.has(Attr::axis)) return op(operation, {mask_of(x, x.value.shape())});
  if (varies(x.live, operation.axis())) return op(operation, {x.live});
  Shape shape = x.live.shape();
  shape.erase(shape.begin() + operation.axis());
  shape.insert(shape.begin() + operation.axis(), result.size() - shape.size(), 1);
  return reshape(x.live, std::move(shape));
}

Tracked add_linear(const Operation& operation, TrackedValues operands) {
  if (info(operation.op).kind == OpKind::contraction || is_solve(operation.op))
    return add_product(operation, operands);
  if (operation.op == Op::expm_frechet) {
    const Tracked& direction = operands[1];
    const Expr value = op(operation, {operands[0].value, direction.value});
    const int last = direction.value.rank() - 1;
    return masked(value, aligned(any_along(direction.live, {last - 1, last}), value.rank()));
  }
  if (operation.op == Op::mul || operation.op == Op::div) {
    const Expr value = op(operation, {operands[0].value, operands[1].value});
    if (!operands[0].linear) std::swap(operands[0], operands[1]);
    const Expr live = aligned(operands[0].live, value.rank());
    return is_harmless(operands[1].value) ? Tracked{value, true, live} : masked(value, live);
  }
  Exprs values;
  for (Tracked& operand : operands) {
    if (is_inexact(operand.value.dtype())) operand = as_linear(operand);
    values.push_back(operand.value);
  }
  const Expr value = op(operation, values);
  return {value, true, result_mask(operation, operands, value.shape())};
}

}  // namespace weft::ir::autodiff

#include <numbers>

#include "ir/special/functions.h"
#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

// Those first derivatives that are cheaper in other terms; otherwise nothing.
Expr elementary_slope(Op name, Expr x, Expr y) {
  constexpr double root_pi = 1 / std::numbers::inv_sqrtpi;
  constexpr double root_two_pi = root_pi * std::numbers::sqrt2;
  // clang-format off
  switch (name) {
    case Op::erfc:   return bell(within_bell(x), 1) * (-2 / root_pi);
    case Op::ndtr:   return bell(within_bell(x), 0.5) * (1 / root_two_pi);
    case Op::erfinv: return bell(y, -1) * (root_pi / 2);
    case Op::ndtri:  return bell(y, -0.5) * root_two_pi;
    default:         return {};
  }
  // clang-format on
}

}  // namespace

Expr special_tangent(const Application& at) {
  const Expr slope =
      at.operation.by_x() == 0 ? elementary_slope(at.operation.op, at.x.front(), at.y) : Expr();
  if (slope) return at.dx.front() * slope;
  Expr tangent;
  for (std::size_t operand = 0; operand < at.x.size(); ++operand) {
    if (!at.dx[operand]) continue;
    const Operation partial = differentiated(at.operation, operand);
    check_order(partial);
    tangent = tangent + at.dx[operand] * op(partial, at.x);
  }
  return tangent;
}

}  // namespace weft::ir::autodiff

// Closed forms, which neither overflow nor cancel where the derivatives of the expansions would.
#include <numeric>

#include "ir/diagnostics.h"
#include "ir/passes/expansions.h"
#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

// The extreme of `x` over `axes`, which stay, as a constant.
Expr fixed_extreme(Op reduction, Expr x, const AxisList& axes) {
  return unsqueeze(op(Op::stop_gradient, {op({.op = reduction, .ints = axes}, {x})}), axes);
}

// The tangent of log_softmax. A weight near 1 would cancel against itself, so all is measured from there.
Expr log_weight_tangent(Expr weights, Expr dx, const AxisList& axes) {
  const Expr dominates = cast(less(0.75, weights), weights.dtype());
  const Expr relative = (dx + -sum_keeping(dominates * dx, axes)) * (1 - dominates);
  return relative +
         -sum_keeping(weights * relative, axes);  // Transposed, it negates a sum and not its terms.
}

// The weights come from the operand, since a large result is rounded too coarsely to subtract. A row of only
// minus infinity, such as a state that cannot be reached, has weights of 0. Infinite elements share equally.
Expr logsumexp_tangent(Expr x, Expr dx, const AxisList& axes) {
  const Expr top = fixed_extreme(Op::reduce_max, x, axes);
  const Expr powers = op(Op::exp, {where(equal(x, infinity), 0, x - where(equal(top, -infinity), 0, top))});
  const Expr total = sum_keeping(powers, axes);
  return sum(powers * (1 / where(equal(total, 0), 1, total)) * dx, axes);
}

// A norm does not change if a row is scaled together with epsilon, nor a layer norm if it is shifted. So each
// row is first brought near 1 by constants, and no derivative of any order meets a number out of range.
Expr norm_tangent(const Application& at) {
  const bool centres = at.operation.op == Op::layer_norm;
  const Expr gain = at.x[1];
  const Expr epsilon = at.x.back();
  const DType dtype = gain.dtype();
  AxisList axes(gain.rank());
  std::iota(axes.begin(), axes.end(), at.y.rank() - gain.rank());
  const Expr count = cast(gain.integer(gain.type().elements()), dtype);
  const auto mean = [&](Expr x) { return sum_keeping(x, axes) / count; };
  const auto centred = [&](Expr x) { return centres ? x - mean(x) : x; };

  const Expr high = fixed_extreme(Op::reduce_max, centres ? at.x[0] : op(Op::abs, {at.x[0]}), axes);
  const Expr middle = centres ? 0.5 * high + 0.5 * fixed_extreme(Op::reduce_min, at.x[0], axes) : Expr();
  const double tiny = least_normal(dtype);
  const Expr root = op(Op::sqrt, {cast(epsilon, dtype)});
  const Expr size = op(Op::maximum, {high - middle, op(Op::maximum, {root, root.filled(tiny)})});
  const Expr shrink = op(Op::stop_gradient, {1 / op(Op::minimum, {size, size.filled(1 / tiny)})});

  const Expr x = centred((at.x[0] - middle) * shrink);
  const Expr dx = centred(at.dx[0]);
  const Expr scale = 1 / op(Op::sqrt, {mean(x * x) + (root * shrink) * (root * shrink)});
  const Expr unit = x * scale;
  const Expr along = mean(unit * dx) + cast(at.dx.back(), dtype) * (0.5 * scale * shrink);
  return (dx - unit * along) * scale * shrink * gain + unit * at.dx[1] + (centres ? at.dx[2] : Expr());
}

// A hidden pair has a weight of 0, which NaN would survive. So under a mask the products take only finite
// factors, and a query that attends to anything else gets its NaN through its own result.
Expr attention_tangent(const Application& at) {
  const Expr pairs = attended_pairs(at.operation, at.x);
  const auto attended = [&](Expr x) { return pairs ? where(pairs, x, 0) : x; };
  const auto if_finite = [&](Expr primal, Expr x) { return pairs ? where(is_finite(primal), x, 0) : x; };
  Exprs x = at.x;
  Exprs dx = at.dx;
  for (const int i : {1, 2})
    dx[i] = dx[i] ? with_rank(dx[i], at.y.rank()) : dx[i];  // Each item has its own keys.
  if (pairs) {
    const Expr is_seen =
        unsqueeze(op({.op = Op::reduce_max, .ints = {pairs.rank() - 2}}, {pairs}), {pairs.rank() - 1});
    x[1] = where(is_seen, x[1], 0);
    dx[2] = where(is_seen, if_finite(x[2], dx[2]), 0);
  }
  const Expr weights = with_rank(attended(attention_weights(at.operation, x)), at.y.rank());
  for (const int i : {0, 1, 2}) x[i] = if_finite(x[i], x[i]);

  const auto products = [](Expr query, Expr key) { return matmul(query, matrix_transpose(key)); };
  const DType dtype = weights.dtype();
  const Expr scores = (products(dx[0], x[1]) + products(x[0], dx[1])) * cast(x[3], dtype) +
                      products(x[0], x[1]) * cast(dx[3], dtype) +
                      (x.size() > 4 ? cast(dx[4], dtype) : Expr());
  const Expr log_weights = log_weight_tangent(weights, attended(scores), {weights.rank() - 1});
  Expr through_weights = matmul(attended(weights * log_weights), x[2]);
  if (pairs)
    through_weights =
        through_weights * where(is_finite(at.y), at.y.filled(1), std::numeric_limits<double>::quiet_NaN());
  return through_weights + matmul(weights, dx[2]);
}

}  // namespace

Expr network_tangent(const Application& at) {
  const AxisList& axes = at.operation.axes();
  switch (at.operation.op) {
    case Op::softmax:
      return at.y * log_weight_tangent(at.y, at.dx[0], axes);
    case Op::log_softmax:
      return log_weight_tangent(op(Op::exp, {at.y}), at.dx[0], axes);
    case Op::logsumexp:
      return logsumexp_tangent(at.x[0], at.dx[0], axes);
    case Op::attention:
      return attention_tangent(at);
    case Op::layer_norm:
    case Op::rms_norm:
      return norm_tangent(at);
    default:
      internal_error("an op has no derivative");
  }
}

}  // namespace weft::ir::autodiff

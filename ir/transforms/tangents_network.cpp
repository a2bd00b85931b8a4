// Closed forms, which neither overflow nor cancel where the derivatives of the expansions would.
#include <limits>
#include <numeric>

#include "ir/passes/expansions.h"
#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

Expr softmax_tangent(Expr weights, Expr scores_tangent, const AxisList& axes) {
  return weights * (scores_tangent - sum_keeping(weights * scores_tangent, axes));
}

// The weights come from the operand, since a large result is rounded too coarsely to subtract. A row of only
// minus infinity, such as a state that cannot be reached, has weights of 0.
Expr logsumexp_tangent(Expr x, Expr dx, const AxisList& axes) {
  const Expr top = op(Op::stop_gradient, {op({.op = Op::reduce_max, .ints = axes}, {x})});
  const Expr shift = where(less(op(Op::abs, {top}), std::numeric_limits<double>::infinity()), top, 0);
  const Expr powers = op(Op::exp, {x - unsqueeze(shift, axes)});
  const Expr total = sum(powers, axes);
  return sum(powers * dx, axes) / where(equal(total, 0), 1, total);
}

Expr norm_tangent(const Application& at) {
  const bool centres = at.operation.op == Op::layer_norm;
  const Expr gain = at.x[1];
  AxisList axes(gain.rank());
  std::iota(axes.begin(), axes.end(), at.y.rank() - gain.rank());
  const Expr count = cast(gain.integer(gain.type().elements()), gain.dtype());
  const auto mean = [&](Expr x) { return sum_keeping(x, axes) / count; };
  const auto centred = [&](Expr x) { return centres ? x - mean(x) : x; };

  // The second pass takes out what the rounding of a large mean has left.
  const Expr x = centred(centred(at.x[0]));
  const Expr dx = centred(at.dx[0]);
  const Expr scale = 1 / op(Op::sqrt, {mean(x * x) + cast(at.x.back(), x.dtype())});
  const Expr unit = x * scale;
  const Expr along = mean(unit * dx) + cast(at.dx.back(), x.dtype()) * (0.5 * scale);
  return (dx - unit * along) * scale * gain + unit * at.dx[1] + (centres ? at.dx[2] : Expr());
}

Expr attention_tangent(const Application& at) {
  Builder& builder = at.y.builder();
  const Expr weights(builder, attention_weights(builder, at.operation, values_of(at.x)));
  const auto products = [](Expr query, Expr key) { return matmul(query, matrix_transpose(key)); };
  const DType dtype = weights.dtype();
  const Expr scores = (products(at.dx[0], at.x[1]) + products(at.x[0], at.dx[1])) * cast(at.x[3], dtype) +
                      products(at.x[0], at.x[1]) * cast(at.dx[3], dtype) +
                      (at.x.size() > 4 ? cast(at.dx[4], dtype) : Expr());
  return matmul(softmax_tangent(weights, scores, {weights.rank() - 1}), at.x[2]) + matmul(weights, at.dx[2]);
}

}  // namespace

Expr network_tangent(const Application& at) {
  const AxisList& axes = at.operation.ints;
  switch (at.operation.op) {
    case Op::softmax:
      return softmax_tangent(at.y, at.dx[0], axes);
    case Op::log_softmax:
      return at.dx[0] - sum_keeping(op(Op::exp, {at.y}) * at.dx[0], axes);
    case Op::logsumexp:
      return logsumexp_tangent(at.x[0], at.dx[0], axes);
    case Op::attention:
      return attention_tangent(at);
    default:
      return norm_tangent(at);
  }
}

}  // namespace weft::ir::autodiff

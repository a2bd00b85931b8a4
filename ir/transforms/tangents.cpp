#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

// An op that only moves floats does the same to their tangents.
Expr moved_tangent(const Application& at) {
  Exprs operands = at.x;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (is_float(operands[i].dtype())) operands[i] = or_zeros(at.dx[i], operands[i]);
  }
  return op(at.operation, operands);
}

Expr composite_tangent(const Application& at) {
  switch (at.operation.op) {
    case Op::softmax:
    case Op::log_softmax:
    case Op::logsumexp:
    case Op::layer_norm:
    case Op::rms_norm:
    case Op::attention:
      return network_tangent(at);
    case Op::solve:
    case Op::solve_triangular:
    case Op::det:
    case Op::slogdet:
    case Op::cholesky:
      return factorisation_tangent(at);
    case Op::scatter_reduce:
      return reduction_tangent(at);
    default:
      return elementwise_tangent(at);
  }
}

}  // namespace

Expr log_sigmoid_tangent(Expr x, Expr dx) {
  return cast(widened(dx) * op(Op::sigmoid, {-widened(x)}), x.dtype());
}

Expr tangent_of(Application at) {
  const Operation& operation = at.operation;
  const OpKind kind = info(operation.op).kind;
  if (kind == OpKind::view || (kind == OpKind::move && operation.op != Op::scatter)) return moved_tangent(at);
  if (kind == OpKind::contraction)
    return op(operation, {at.dx[0], at.x[1]}) + op(operation, {at.x[0], at.dx[1]});

  // A formula on f16 or bf16 rounds once, as the op itself does. So it takes the result before its rounding.
  const Type type = at.y.type();
  for (Expr& operand : at.x) operand = widened(operand);
  for (Expr& tangent : at.dx) tangent = widened(tangent);
  at.y = is_half(type.dtype) && operation.op != Op::cast ? op(operation, at.x) : widened(at.y);
  const Expr tangent = kind == OpKind::elementwise ? elementwise_tangent(at)
                       : kind == OpKind::composite ? composite_tangent(at)
                                                   : reduction_tangent(at);
  return broadcast(cast(tangent, type.dtype), type.shape);
}

}  // namespace weft::ir::autodiff

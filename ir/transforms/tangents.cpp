#include "ir/transforms/tangents.h"

#include "ir/diagnostics.h"
#include "ir/special/functions.h"
#include "ir/spectra/spectra.h"
#include "ir/transforms/tangents_spectra.h"

namespace weft::ir::autodiff {
namespace {

// An op that only moves floats does the same to their tangents.
Expr moved_tangent(const Application& at) {
  Exprs operands = at.x;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (is_inexact(operands[i].dtype())) operands[i] = or_zeros(at.dx[i], operands[i]);
  }
  return op(at.operation, operands);
}

Expr formula_tangent(const Application& at) {
  const OpInfo& row = info(at.operation.op);
  if (is_special(at.operation.op)) return special_tangent(at);
  if (row.axes.kind == AxisRule::Kind::pointwise)
    return is_complex(at.y.dtype()) || is_complex(at.x[0].dtype()) ? complex_tangent(at)
                                                                   : elementwise_tangent(at);
  if (row.kind == OpKind::reduction || row.trait == Trait::writes_at) return reduction_tangent(at);
  if (spectra::covers(at.operation.op)) return matrix_function_tangent(at);
  const bool on_square_matrices = row.axes.kind == AxisRule::Kind::core && at.operation.op != Op::attention;
  return on_square_matrices ? factorisation_tangent(at) : network_tangent(at);
}

Exprs several_tangents(const Application& at, [[maybe_unused]] const Exprs& y) {
  switch (at.operation.op) {
    case Op::lu:
      return lu_tangents(at, y);
    case Op::qr:
      return qr_tangents(at, y);
    default:
      internal_error("a composite has no tangents");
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
  if (operation.op == Op::fft) return op(operation, at.dx);
  if (kind == OpKind::contraction)
    return op(operation, {at.dx[0], at.x[1]}) + op(operation, {at.x[0], at.dx[1]});

  // A formula on f16 or bf16 rounds once, as the op itself does. So it takes the result before its rounding.
  const Type type = at.y.type();
  for (Expr& operand : at.x) operand = widened(operand);
  for (Expr& tangent : at.dx) tangent = widened(tangent);
  at.y = is_half(type.dtype) && operation.op != Op::cast ? op(operation, at.x) : widened(at.y);
  return broadcast(cast(formula_tangent(at), type.dtype), type.shape);
}

Exprs tangents_of(Application at, const Exprs& results) {
  const bool is_rounded = is_half(at.x.front().dtype());
  for (Expr& operand : at.x) operand = widened(operand);
  for (Expr& tangent : at.dx) tangent = widened(tangent);
  Exprs tangents =
      several_tangents(at, is_rounded ? add_node(at.x.front().builder(), at.operation, at.x) : results);
  for (std::size_t i = 0; i < results.size(); ++i)
    tangents[i] = broadcast(cast(tangents[i], results[i].dtype()), results[i].shape());
  return tangents;
}

}  // namespace weft::ir::autodiff

#include "ir/infer.h"
#include "ir/external.h"

#include "ir/infer/inference.h"

namespace weft::ir {
namespace {

inline void resolve(Type& type, const Guards& guards) {
  for (Size& size : type.shape) {
    if (!size.is_constant()) size = guards.resolve(size);
  }
}

}  // namespace

Type Inference::single_result() const {
  switch (operation_.op) {
    case Op::call:
      return call_result(0);
    case Op::full:
      return {operation_.dtype, extents(std::span(operation_.sizes).subspan(1))};
    case Op::iota:
      return {operation_.dtype, extents(operation_.sizes)};
    case Op::cast:
      return {operation_.dtype, first().shape};
    case Op::journal:
      return first();
    case Op::where:
      return where();
    case Op::reshape:
      return reshape();
    case Op::broadcast_to:
      return broadcast_to();
    case Op::transpose:
      return transpose();
    case Op::flip:
    case Op::softmax:
    case Op::log_softmax:
      return along_axis(first().shape[axis()]);
    case Op::slice:
      return slice();
    case Op::window:
      return window();
    case Op::dynamic_slice:
      return dynamic_slice();
    case Op::update_slice:
      return update_slice();
    case Op::concatenate:
    case Op::assemble:
      return concatenate();
    case Op::gather:
      return gather();
    case Op::scatter:
    case Op::scatter_reduce:
      return scatter();
    case Op::argsort:
      return argsort();
    case Op::reduce_sum:
    case Op::reduce_prod:
    case Op::reduce_min:
    case Op::reduce_max:
    case Op::any_item:
    case Op::logsumexp:
      return reduce(common_dtype(operands_));
    case Op::argmin:
    case Op::argmax:
      return reduce(i64);
    case Op::matmul:
      return matmul();
    case Op::conv:
      return conv();
    case Op::tiled_conv:
      return tiled_conv();
    case Op::tiled_matmul:
      return tiled_matmul();
    case Op::layer_norm:
    case Op::rms_norm:
      return norm();
    case Op::attention:
      return attention();
    case Op::solve:
    case Op::solve_triangular:
      return solve();
    case Op::det:
      return per_square_matrix({});
    case Op::slogdet:
      return per_square_matrix({2});
    case Op::cholesky:
      return per_square_matrix({side(), side()});
    default:
      return elementwise();
  }
}

int Inference::checked_axis(std::int64_t axis) const {
  if (axis < 0 || axis >= first().rank()) fail<ShapeError>("{} has no axis {}", describe(first()), axis);
  return static_cast<int>(axis);
}

int Inference::axis() const { return checked_axis(operation_.ints.front()); }

Type Inference::along_axis(const Size& extent) const {
  Type type{common_dtype(operands_.first(1)), first().shape};
  type.shape[axis()] = extent;
  return type;
}

Shape Inference::extents(std::span<const Size> sizes) const {
  for (const Size& size : sizes) {
    if (!facts_.at_most(0, size)) fail<ShapeError>("a size cannot be negative, as {} is", describe(size));
  }
  return {sizes.begin(), sizes.end()};
}

void Inference::expect_type(const Type& actual, const Type& expected) const {
  if (actual.dtype != expected.dtype)
    fail<TypeError>("expected {}, not {}", describe(expected), describe(actual));
  if (!facts_.equal_shapes(actual.shape, expected.shape)) {
    fail<ShapeError>("expected {}, not {}", describe(expected), describe(actual));
  }
}

Type infer_single(const Operation& operation, OperandTypes operands, Guards& guards) {
  const int expected = info(operation.op).operands;
  ensure(expected < 0 || expected == std::ssize(operands), "an op has the wrong number of operands");
  Facts facts(guards);
  const Inference rules(operation, operands, facts);
  // Most of what is recorded is arithmetic, which skips the long choice of a rule.
  Type result = info(operation.op).kind == OpKind::elementwise && expected == 2 ? rules.elementwise()
                                                                                : rules.single_result();
  resolve(result, guards);
  return result;
}

std::vector<Type> infer(const Operation& operation, OperandTypes operands, Guards& guards) {
  if (operation.external) {
    const Graph definition = definition_of(operation, operands, guards);
    return definition.types(definition.results);
  }
  std::vector<Type> results;
  if (operation.regions.empty()) {
    results.push_back(infer_single(operation, operands, guards));
    return results;
  }
  Facts facts(guards);
  results = Inference(operation, operands, facts).all_results();
  for (Type& type : results) resolve(type, guards);
  return results;
}

std::vector<Type> infer(const Operation& operation, OperandTypes operands, Assumptions& assumptions) {
  Facts facts(assumptions);
  return Inference(operation, operands, facts).all_results();
}

Shape broadcast_shapes(OperandTypes operands, Guards& guards) {
  return Facts(guards).broadcast_all(operands);
}

bool same_shape(std::span<const Size> a, std::span<const Size> b, Guards& guards) {
  return Facts(guards).equal_shapes(a, b);
}

}  // namespace weft::ir

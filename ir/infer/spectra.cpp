// The type rules of the composites from Op::eigh to Op::expm_frechet.
#include "ir/infer/inference.h"

namespace weft::ir {

std::vector<Type> Inference::spectral_results() const {
  const DType dtype = common_dtype(operands_);
  const Op op = operation_.op;
  const bool takes_any_sides = op == Op::svd || op == Op::svdvals || op == Op::pinv || op == Op::lstsq;
  Shape batch;
  for (const Type* operand : operands_) {
    const std::span<const Size> shape = operand->shape;
    if (shape.size() < 2 || (!takes_any_sides && !facts_.equal(shape.back(), shape.end()[-2])))
      fail<ShapeError>("needs {}matrices, but got {}", takes_any_sides ? "" : "square ", describe(*operand));
    if (!facts_.broadcast_into(batch, shape.first(shape.size() - 2)))
      fail<ShapeError>("cannot broadcast the batch axes of {}", facts_.describe(operands_));
  }
  const auto per_matrix = [&](DType element, const Shape& axes) {
    Type type{element, batch};
    type.shape.insert(type.shape.end(), axes.begin(), axes.end());
    return type;
  };
  const auto expect_sides = [&](std::size_t operand, const Shape& sides) {
    if (!facts_.equal_shapes(std::span(operands_[operand]->shape).last(2), sides))
      fail<ShapeError>("the sides of {} do not fit together", facts_.describe(operands_));
  };
  const Size& rows = first().shape.end()[-2];
  const Size& columns = first().shape.back();
  const Size count = min(rows, columns);
  switch (op) {
    case Op::eigh:
      return {per_matrix(real_type(dtype), {columns}), first()};
    case Op::eigvalsh:
      return {per_matrix(real_type(dtype), {columns})};
    case Op::eig:
      return {per_matrix(complex_type(dtype), {columns}), {complex_type(dtype), first().shape}};
    case Op::eigvals:
      return {per_matrix(complex_type(dtype), {columns})};
    case Op::svd:
      return {per_matrix(dtype, {rows, operation_.complete() ? rows : count}),
              per_matrix(real_type(dtype), {count}),
              per_matrix(dtype, {operation_.complete() ? columns : count, columns})};
    case Op::svdvals:
      return {per_matrix(real_type(dtype), {count})};
    case Op::pinv:
      expect_type(*operands_[1], per_matrix(dtype, {columns, rows}));
      return {*operands_[1]};
    case Op::lstsq:
      expect_sides(1, {rows, operands_[1]->shape.back()});
      expect_sides(2, {columns, rows});
      expect_type(*operands_[3], per_matrix(dtype, {columns, operands_[1]->shape.back()}));
      return {*operands_[3]};
    default:
      expect_sides(operands_.size() - 1, {rows, columns});
      return {per_matrix(dtype, {rows, columns})};
  }
}

}  // namespace weft::ir

// The type rules of the composites that have several results.
#include "ir/infer/inference.h"
#include "ir/spectra/spectra.h"

namespace weft::ir {

std::vector<Type> Inference::several_results() const {
  if (formula::spectra::covers(operation_.op)) return spectral_results();
  const DType dtype = common_dtype(operands_);
  const Shape& shape = first().shape;
  if (shape.size() < 2) fail<ShapeError>("needs matrices, but got {}", describe(first()));
  const Size& rows = shape.end()[-2];
  const Size& columns = shape.back();
  const Size shorter = min(rows, columns);
  // The operand with `axes` in place of each of its matrices.
  const auto per_matrix = [&](DType element, const Shape& axes) {
    Type type{element, {shape.begin(), shape.end() - 2}};
    type.shape.insert(type.shape.end(), axes.begin(), axes.end());
    return type;
  };
  switch (operation_.op) {
    case Op::lu:
      return {first(), per_matrix(i64, {shorter}), per_matrix(i64, {rows})};
    case Op::qr: {
      const Size inner = operation_.complete() ? rows : shorter;
      return {per_matrix(dtype, {rows, inner}), per_matrix(dtype, {inner, columns})};
    }
    default:
      internal_error("a composite has no type rule");
  }
}

}  // namespace weft::ir

#pragma once

#include <functional>

#include "ir/passes/formula.h"

namespace weft::ir {

/// One of the last two axes of a batch of matrices, counted from the end.
enum class MatrixAxis : std::uint8_t { rows = 2, columns = 1 };

/// Adds ops on batches of matrices. A row, a column or an element keeps both axes, so it broadcasts against
/// its matrix, and the batch axes are never touched.
class MatrixBuilder : public Formula {
 public:
  /// The body of a loop over positions. It takes its own builder, the position and its other arguments, and
  /// returns (carries..., outputs...).
  using Step = std::function<Values(MatrixBuilder&, Value position, const Values& arguments)>;

  /// For matrices of `dtype`. `builder` must outlive this, and `origin` is blamed for loop bodies.
  MatrixBuilder(Builder& builder, DType dtype, Origin origin) : Formula(builder, dtype), origin_(origin) {}

  /// A position of rank 0. Positions are integers as wide as the elements, so both fill the same lanes.
  Value position(const Size& value);
  /// 0, 1, 2, ... along an axis of `x`.
  Value positions(Value x, MatrixAxis axis);

  /// The length of an axis.
  [[nodiscard]] Size extent(Value x, MatrixAxis axis) const { return shape(x)[number_of(x, axis)]; }
  /// The shape that `a` and `b` broadcast to off their last two axes, followed by those of `b`.
  [[nodiscard]] Shape batched_like(Value a, Value b) const;

  /// The row or column at a fixed position.
  Value at(Value x, MatrixAxis axis, int position);
  /// The row or column at a position of rank 0.
  Value at(Value x, MatrixAxis axis, Value position);
  /// In each matrix, the row at that matrix's own position.
  Value gather_row(Value x, Value positions);
  /// All rows or columns but the first.
  Value rest(Value x, MatrixAxis axis);
  /// `x` with `row` at a position of rank 0.
  Value with_row(Value x, Value position, Value row);
  /// The pieces end to end.
  Value join(const Values& pieces, MatrixAxis axis);
  /// The transposed matrices.
  Value transpose(Value x);
  /// One row, which reduces all those of `x`.
  Value reduce_rows(Op reduction, Value x);
  /// `x` stretched to `shape`.
  Value broadcast(Value x, Shape shape);
  /// `x` with another shape.
  Value reshape(Value x, Shape shape) { return builder().reshape(x, std::move(shape)); }

  /// The rows of `x` as a sequence for a loop.
  Value unstack_rows(Value x);
  /// The matrices whose rows a loop has given as outputs.
  Value stack_rows(Value sequence);
  /// An Op::scan of `step` over the positions below `steps`. `operands` are its carries and then sequences.
  Values loop(const Size& steps, int carries, const Values& operands, bool reverse, const Step& step);

 private:
  [[nodiscard]] int number_of(Value x, MatrixAxis axis) const {
    return builder().type(x).rank() - static_cast<int>(axis);
  }
  [[nodiscard]] DType position_type() const { return dtype() == f64 ? i64 : i32; }
  Value slice(Value x, MatrixAxis axis, int start, const Size& length);
  Value move_axis(Value x, int from, int to);

  Origin origin_;
};

}  // namespace weft::ir

#include "ir/passes/matrix_builder.h"

#include <array>
#include <numeric>

#include "ir/infer.h"

namespace weft::ir {

Value MatrixBuilder::position(const Size& value) {
  return builder().apply({.op = Op::full, .dtype = position_type(), .sizes = {value}}, {});
}

Value MatrixBuilder::positions(Value x, MatrixAxis axis) {
  const Size count = extent(x, axis);
  const Value vector = builder().apply({.op = Op::iota, .dtype = position_type(), .sizes = {count}}, {});
  return axis == MatrixAxis::rows ? reshape(vector, {count, 1}) : vector;
}

Shape MatrixBuilder::batched_like(Value a, Value b) const {
  Type batch = builder().type(a);
  batch.shape.end()[-1] = batch.shape.end()[-2] = 1;
  const Type other = builder().type(b);
  return broadcast_shapes(std::array<const Type*, 2>{&batch, &other}, builder().guards());
}

Value MatrixBuilder::at(Value x, MatrixAxis axis, int position) { return slice(x, axis, position, 1); }

Value MatrixBuilder::at(Value x, MatrixAxis axis, Value position) {
  return builder().apply({.op = Op::dynamic_slice, .ints = {number_of(x, axis)}, .sizes = {1}},
                         {x, builder().cast(position, i64)});
}

Value MatrixBuilder::gather_row(Value x, Value positions) {
  Shape padded = shape(positions);
  padded.insert(padded.begin(), shape(x).size() - padded.size(), 1);
  return builder().apply({.op = Op::gather, .ints = {number_of(x, MatrixAxis::rows), 0}},
                         {x, reshape(builder().cast(positions, i64), std::move(padded))});
}

Value MatrixBuilder::rest(Value x, MatrixAxis axis) { return slice(x, axis, 1, extent(x, axis) - 1); }

Value MatrixBuilder::with_row(Value x, Value position, Value row) {
  return builder().apply({.op = Op::update_slice, .ints = {number_of(x, MatrixAxis::rows)}},
                         {x, builder().cast(position, i64), row});
}

Value MatrixBuilder::join(const Values& pieces, MatrixAxis axis) {
  return builder().apply({.op = Op::concatenate, .ints = {number_of(pieces.front(), axis)}}, pieces);
}

Value MatrixBuilder::transpose(Value x) {
  return move_axis(x, number_of(x, MatrixAxis::rows), number_of(x, MatrixAxis::columns));
}

Value MatrixBuilder::reduce_rows(Op reduction, Value x) {
  return reduce_keeping(reduction, x, {number_of(x, MatrixAxis::rows)});
}

Value MatrixBuilder::broadcast(Value x, Shape shape) {
  return builder().apply({.op = Op::broadcast_to, .sizes = std::move(shape)}, {x});
}

Value MatrixBuilder::unstack_rows(Value x) {
  const int rows = number_of(x, MatrixAxis::rows);
  return builder().unsqueeze(move_axis(x, rows, 0), std::vector<std::int64_t>{rows + 1});
}

Value MatrixBuilder::stack_rows(Value sequence) {
  Shape squeezed = shape(sequence);
  squeezed.erase(squeezed.end() - 2);
  const Value rows_first = reshape(sequence, std::move(squeezed));
  return move_axis(rows_first, 0, number_of(rows_first, MatrixAxis::rows));
}

Values MatrixBuilder::loop(const Size& steps, int carries, const Values& operands, bool reverse,
                           const Step& step) {
  Builder body(builder().guards());
  body.set_origin(origin_);
  Values arguments;
  for (int i = 0; i < std::ssize(operands); ++i) {
    Type type = builder().type(operands[i]);
    if (i >= carries) type.shape.erase(type.shape.begin());
    arguments.push_back(body.parameter(std::move(type)));
  }
  MatrixBuilder inner(body, dtype(), origin_);
  Values results = step(inner, body.parameter({position_type()}), arguments);

  Values with_positions = operands;
  with_positions.push_back(builder().apply({.op = Op::iota, .dtype = position_type(), .sizes = {steps}}, {}));
  const LoopLayout layout{carries, static_cast<int>(with_positions.size()) - carries, reverse};
  return builder().add(layout.operation(steps, std::move(body).finish(std::move(results))),
                       std::move(with_positions));
}

Value MatrixBuilder::slice(Value x, MatrixAxis axis, int start, const Size& length) {
  return builder().apply({.op = Op::slice, .ints = {number_of(x, axis), 1}, .sizes = {start, length}}, {x});
}

Value MatrixBuilder::move_axis(Value x, int from, int to) {
  std::vector<std::int64_t> order(shape(x).size());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return builder().apply({.op = Op::transpose, .ints = std::move(order)}, {x});
}

}  // namespace weft::ir

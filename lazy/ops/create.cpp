#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/move.h>

#include "lazy/ops/views.h"

namespace weft {
namespace {

using ir::Op;
using ir::Size;

Tensor iota(const Size& extent, DType dtype = i64) {
  return lazy::record({.op = Op::iota, .dtype = dtype, .sizes = {extent}});
}

Tensor like(std::string_view name, TensorRef x, const Operand& value, std::optional<DType> dtype) {
  const ir::CallSite site(name, x.line);
  return full(x->shape(), value, dtype.value_or(x->dtype()));
}

// For each element of a matrix, how far it lies above the main diagonal.
Tensor diagonal_offsets(const Size& rows, const Size& columns) {
  return iota(columns) - unsqueeze(iota(rows), 1);
}

Tensor diagonal_offsets(const Tensor& matrices) {
  lazy::require_rank(matrices, 2);
  return diagonal_offsets(matrices.shape(-2).expression(), matrices.shape(-1).expression());
}

}  // namespace

Tensor zeros(const Shape& shape, DType dtype, SourceLine line) {
  const ir::CallSite site("zeros", line);
  return full(shape, 0, dtype);
}

Tensor ones(const Shape& shape, DType dtype, SourceLine line) {
  const ir::CallSite site("ones", line);
  return full(shape, 1, dtype);
}

Tensor full(const Shape& shape, const Operand& value, DType dtype) {
  const ir::CallSite site("full", value.line);
  return lazy::fill(value, dtype, lazy::checked_shape(shape));
}

Tensor zeros_like(TensorRef x, std::optional<DType> dtype) { return like("zeros_like", x, 0, dtype); }

Tensor ones_like(TensorRef x, std::optional<DType> dtype) { return like("ones_like", x, 1, dtype); }

Tensor full_like(TensorRef x, const Operand& value, std::optional<DType> dtype) {
  return like("full_like", x, value, dtype);
}

Tensor arange(const Dim& stop, DType dtype, SourceLine line) {
  const ir::CallSite site("arange", line);
  return iota(ir::max(stop.expression(), 0), dtype);
}

Tensor arange(const Dim& start, const Dim& stop, DType dtype, SourceLine line) {
  const ir::CallSite site("arange", line);
  return (arange(stop - start) + start).to(dtype);
}

Tensor arange(const Dim& start, const Dim& stop, int step, DType dtype, SourceLine line) {
  const ir::CallSite site("arange", line);
  if (step == 0) ir::fail<ValueError>("the step must not be 0");
  const Dim distance = step > 0 ? stop - start : start - stop;
  const Size count = ir::ceil_div(ir::max(distance.expression(), 0), std::abs(std::int64_t{step}));
  return (iota(count) * step + start).to(dtype);
}

Tensor linspace(const Scalar& start, const Scalar& stop, const Dim& count, DType dtype, SourceLine line) {
  const ir::CallSite site("linspace", line);
  const Tensor position = iota(lazy::checked_count(count, "the count"), f64);
  const Tensor first = lazy::materialize(start, f64);
  const Tensor last = lazy::materialize(stop, f64);
  const Dim intervals = maximum(count - 1, Dim(1));
  // The last point is set outright, since rounding may leave the formula short of it.
  const Tensor points = where(position == intervals, last, position * ((last - first) / intervals) + first);
  return (ir::is_integer(dtype) ? floor(points) : points).to(dtype);
}

Tensor eye(const Dim& side, DType dtype, SourceLine line) { return eye(side, side, dtype, line); }

Tensor eye(const Dim& rows, const Dim& columns, DType dtype, SourceLine line) {
  const ir::CallSite site("eye", line);
  const ir::Shape shape = lazy::checked_shape({rows, columns});
  return (diagonal_offsets(shape[0], shape[1]) == 0).to(dtype);
}

Tensor tril(TensorRef x, const Dim& offset) {
  const ir::CallSite site("tril", x.line);
  return where(diagonal_offsets(x) <= offset, x, zeros({}, x->dtype()));
}

Tensor triu(TensorRef x, const Dim& offset) {
  const ir::CallSite site("triu", x.line);
  return where(diagonal_offsets(x) >= offset, x, zeros({}, x->dtype()));
}

Tensor one_hot(TensorRef index, const Dim& classes, DType dtype) {
  const ir::CallSite site("one_hot", index.line);
  if (!ir::is_integer(index->dtype())) {
    ir::fail<TypeError>("needs integers, but got {}", lazy::describe(index));
  }
  const Tensor each_class = iota(lazy::checked_count(classes, "the number of classes"));
  return (unsqueeze(index->to(i64), -1) == each_class).to(dtype);
}

}  // namespace weft

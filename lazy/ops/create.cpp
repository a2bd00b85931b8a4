#include <weft/complex.h>
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/move.h>

#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

using ir::Op;
using ir::Size;

// The type of a new tensor. Make it before the CallSite.
struct NewType {
  NewType(std::optional<DType> named, DType otherwise)
      : dtype(named.value_or(otherwise)),
        is_weak((!named || !lazy::is_users_call()) && !ir::is_half(dtype)) {}

  [[nodiscard]] Tensor convert(const Tensor& x) const { return lazy::convert_operand(x, dtype, is_weak); }

  DType dtype;
  bool is_weak;
};

Tensor iota(const Size& extent, DType dtype = i64, bool is_weak = true) {
  return lazy::record({.op = Op::iota, .dtype = dtype, .is_weak = is_weak, .sizes = {extent}});
}

Tensor filled(std::string_view name, SourceLine line, const Shape& shape, const Operand& value,
              NewType type) {
  const ir::CallSite site(name, line);
  return lazy::fill(value, type.dtype, lazy::checked_shape(shape), type.is_weak);
}

Tensor like(std::string_view name, TensorRef x, const Operand& value, std::optional<DType> dtype) {
  const ir::CallSite site(name, x.line);
  return lazy::fill(value, dtype.value_or(x->dtype()), lazy::type_of(x).shape, !dtype && lazy::is_weak(x));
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

Tensor zeros(const Shape& shape, std::optional<DType> dtype, SourceLine line) {
  return filled("zeros", line, shape, 0, {dtype, f32});
}

Tensor ones(const Shape& shape, std::optional<DType> dtype, SourceLine line) {
  return filled("ones", line, shape, 1, {dtype, f32});
}

Tensor full(const Shape& shape, const Operand& value, std::optional<DType> dtype) {
  const bool is_complex = [&] {
    const ir::CallSite site("full", value.line);
    return ir::is_complex(lazy::dtype_of(value));
  }();
  return filled("full", value.line, shape, value, {dtype, is_complex ? c64 : f32});
}

Tensor zeros_like(TensorRef x, std::optional<DType> dtype) { return like("zeros_like", x, 0, dtype); }

Tensor ones_like(TensorRef x, std::optional<DType> dtype) { return like("ones_like", x, 1, dtype); }

Tensor full_like(TensorRef x, const Operand& value, std::optional<DType> dtype) {
  return like("full_like", x, value, dtype);
}

Tensor arange(const Dim& stop, std::optional<DType> dtype, SourceLine line) {
  const NewType type(dtype, i64);
  const ir::CallSite site("arange", line);
  return iota(ir::max(stop.expression(), 0), type.dtype, type.is_weak);
}

Tensor arange(const Dim& start, const Dim& stop, std::optional<DType> dtype, SourceLine line) {
  const NewType type(dtype, i64);
  const ir::CallSite site("arange", line);
  return type.convert(arange(stop - start) + start);
}

Tensor arange(const Dim& start, const Dim& stop, int step, std::optional<DType> dtype, SourceLine line) {
  const NewType type(dtype, i64);
  const ir::CallSite site("arange", line);
  if (step == 0) ir::fail<ValueError>("the step must not be 0");
  const Dim distance = step > 0 ? stop - start : start - stop;
  const Size count = ir::ceil_div(ir::max(distance.expression(), 0), std::abs(std::int64_t{step}));
  return type.convert(iota(count) * step + start);
}

Tensor linspace(const Scalar& start, const Scalar& stop, const Dim& count, std::optional<DType> dtype,
                SourceLine line) {
  const bool is_complex = ir::is_complex(start.dtype()) || ir::is_complex(stop.dtype());
  const NewType type(dtype, is_complex ? c64 : f32);
  const ir::CallSite site("linspace", line);
  const Tensor position = iota(lazy::checked_count(count, "the count"), f64, false);
  const Tensor first = lazy::convert_operand(start, is_complex ? c128 : f64, false);
  const Tensor last = lazy::convert_operand(stop, first.dtype(), false);
  const Dim intervals = maximum(count - 1, Dim(1));
  // Dividing last makes whole numbers exact. A power of two keeps the product before it finite.
  const Tensor unit = where(maximum(abs(first), abs(last)) < 0x1p900, 1.0, 0x1p100);
  const Tensor inner = (position * (last / unit - first / unit) / intervals + first / unit) * unit;
  const Tensor points = where(position == 0, first, where(position == intervals, last, inner));
  return type.convert(ir::is_integer(type.dtype) ? floor(points) : points);
}

Tensor eye(const Dim& side, std::optional<DType> dtype, SourceLine line) {
  return eye(side, side, dtype, line);
}

Tensor eye(const Dim& rows, const Dim& columns, std::optional<DType> dtype, SourceLine line) {
  const NewType type(dtype, f32);
  const ir::CallSite site("eye", line);
  const ir::Shape shape = lazy::checked_shape({rows, columns});
  return type.convert(diagonal_offsets(shape[0], shape[1]) == 0);
}

Tensor tril(TensorRef x, const Dim& offset) {
  const ir::CallSite site("tril", x.line);
  return where(diagonal_offsets(x) <= offset, x, zeros({}, x->dtype()));
}

Tensor triu(TensorRef x, const Dim& offset) {
  const ir::CallSite site("triu", x.line);
  return where(diagonal_offsets(x) >= offset, x, zeros({}, x->dtype()));
}

Tensor one_hot(TensorRef index, const Dim& classes, std::optional<DType> dtype) {
  const NewType type(dtype, f32);
  const ir::CallSite site("one_hot", index.line);
  if (!ir::is_integer(index->dtype())) {
    ir::fail<TypeError>("needs integers, but got {}", lazy::describe(index));
  }
  const Tensor each_class = iota(lazy::checked_count(classes, "the number of classes"));
  return type.convert(unsqueeze(index->to(i64), -1) == each_class);
}

}  // namespace weft

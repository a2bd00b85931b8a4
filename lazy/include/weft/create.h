#pragma once

#include <weft/tensor.h>

// Tensors that are described rather than stored. Each takes the device of whatever it is combined with.
//
// Without a `dtype` they are weak: f32 by themselves, or i64 for arange, and computed in f64 beside f64.
namespace weft {

/// Zeros. A negative extent is a ShapeError.
Tensor zeros(const Shape& shape, std::optional<DType> dtype = {}, SourceLine line = SourceLine::current());
/// Ones.
Tensor ones(const Shape& shape, std::optional<DType> dtype = {}, SourceLine line = SourceLine::current());
/// `value` converted to `dtype` in every element. A tensor is broadcast to `shape`.
Tensor full(const Shape& shape, const Operand& value, std::optional<DType> dtype = {});

/// Zeros with the shape of `x`, and with its type unless another is given.
Tensor zeros_like(TensorRef x, std::optional<DType> dtype = {});
/// Ones with the shape of `x`, and with its type unless another is given.
Tensor ones_like(TensorRef x, std::optional<DType> dtype = {});
/// `value` with the shape of `x`, and with its type unless another is given.
Tensor full_like(TensorRef x, const Operand& value, std::optional<DType> dtype = {});

/// 0, 1, 2, ... below `stop`, which is nothing if `stop` is negative.
Tensor arange(const Dim& stop, std::optional<DType> dtype = {}, SourceLine line = SourceLine::current());
/// The integers from `start` up to, but without, `stop`.
Tensor arange(const Dim& start, const Dim& stop, std::optional<DType> dtype = {},
              SourceLine line = SourceLine::current());
/// Python's range(start, stop, step). A step of 0 is a ValueError.
Tensor arange(const Dim& start, const Dim& stop, int step, std::optional<DType> dtype = {},
              SourceLine line = SourceLine::current());
/// `count` evenly spaced numbers from `start` to `stop`, both included. They are computed in f64, where
/// a whole number is exact, and floored for an integer `dtype`.
Tensor linspace(const Scalar& start, const Scalar& stop, const Dim& count, std::optional<DType> dtype = {},
                SourceLine line = SourceLine::current());

/// The identity matrix.
Tensor eye(const Dim& side, std::optional<DType> dtype = {}, SourceLine line = SourceLine::current());
/// A matrix with ones on the main diagonal and zeros elsewhere.
Tensor eye(const Dim& rows, const Dim& columns, std::optional<DType> dtype = {},
           SourceLine line = SourceLine::current());
/// `x` with zeros above a diagonal of its last two axes. A positive `offset` lies above the main one.
Tensor tril(TensorRef x, const Dim& offset = 0);
/// `x` with zeros below a diagonal of its last two axes. A positive `offset` lies above the main one.
Tensor triu(TensorRef x, const Dim& offset = 0);
/// Adds a last axis of length `classes`, with a one at each integer of `index` and zeros elsewhere.
/// An index outside [0, classes) gives zeros alone.
Tensor one_hot(TensorRef index, const Dim& classes, std::optional<DType> dtype = {});

}  // namespace weft

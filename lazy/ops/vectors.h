#pragma once

#include <string_view>

#include "ir/infer.h"
#include "lazy/ops/views.h"

// What the statistics and the searches share. Messages call an argument `what`.
namespace weft::lazy {

/// Throws a ShapeError unless `x` has rank 1.
inline void require_vector(const Tensor& x, std::string_view what) {
  if (x.rank() != 1) ir::fail<ShapeError>("needs a vector for {}, but got {}", what, describe(x));
}

/// Throws a ShapeError unless `x` is a number or has rank 0.
inline void require_scalar(const Operand& x, std::string_view what) {
  if (x.tensor() != nullptr && x.tensor()->rank() != 0)
    ir::fail<ShapeError>("{} must have rank 0, but is {}", what, describe(*x.tensor()));
}

/// Throws a ShapeError unless `x` has the shape of `model`.
inline void require_shape_of(const Tensor& model, const Tensor& x, std::string_view what) {
  if (!ir::same_shape(type_of(model).shape, type_of(x).shape, guards()))
    ir::fail<ShapeError>("{} must have the shape of {}, but is {}", what, describe(model), describe(x));
}

/// The elements of `vector` at the i64 `positions`. Unlike `take`, it spends nothing on negative ones.
inline Tensor looked_up(const Tensor& vector, const Tensor& positions) {
  ir::Shape padded(std::max(positions.rank(), 1), 1);
  padded.front() = type_of(vector).shape.front();
  const Tensor found = record({.op = ir::Op::gather, .ints = {0, 0}},
                              {reshape_to(vector, std::move(padded)),
                               positions.rank() == 0 ? reshape_to(positions, {1}) : positions});
  return positions.rank() == 0 ? reshape_to(found, {}) : found;
}

/// `x` as a constant for derivatives, whatever its type.
inline Tensor without_derivative(const Tensor& x) {
  return ir::is_integral(x.dtype()) ? x : record({.op = ir::Op::stop_gradient}, {x});
}

}  // namespace weft::lazy

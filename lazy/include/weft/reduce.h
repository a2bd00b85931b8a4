#pragma once

#include <weft/tensor.h>

// Every reduction has three forms: over all axes, over some, and over some that stay with length 1.
// An axis that does not exist, or is named twice, is a ShapeError.
namespace weft {

/// The type of `keepdims`.
struct KeepDims {
  explicit KeepDims() = default;
};
/// Keeps the reduced axes with length 1, so that the result broadcasts against the operand.
inline constexpr KeepDims keepdims{};

/// What var and stddev subtract from the count before they divide by it: Ddof{1} gives the unbiased
/// variance. A type of its own, so that it is never taken for an axis.
enum class Ddof : int {};

/// The sum, which is 0 over nothing. Bools and integers give i64, but u64 stays u64.
Tensor sum(TensorRef x);
Tensor sum(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor sum(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The product, which is 1 over nothing. Bools and integers give i64, but u64 stays u64.
Tensor prod(TensorRef x);
Tensor prod(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor prod(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The mean, which is NaN over nothing. Bools and integers give f32.
Tensor mean(TensorRef x);
Tensor mean(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor mean(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The variance, accurate also beside a large mean. Bools and integers give f32.
Tensor var(TensorRef x, Ddof ddof = Ddof{0});
Tensor var(TensorRef x, const Axes& axes, Ddof ddof = Ddof{0});            ///< Over `axes`.
Tensor var(TensorRef x, const Axes& axes, KeepDims, Ddof ddof = Ddof{0});  ///< Keeping `axes`.

/// The square root of the variance, even where that does not fit the type.
Tensor stddev(TensorRef x, Ddof ddof = Ddof{0});
Tensor stddev(TensorRef x, const Axes& axes, Ddof ddof = Ddof{0});            ///< Over `axes`.
Tensor stddev(TensorRef x, const Axes& axes, KeepDims, Ddof ddof = Ddof{0});  ///< Keeping `axes`.

/// The greatest element, or NaN if there is one. An empty axis is a ShapeError.
Tensor max(TensorRef x);
Tensor max(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor max(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The least element, or NaN if there is one. An empty axis is a ShapeError.
Tensor min(TensorRef x);
Tensor min(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor min(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The i64 position of the first NaN, or else of the first maximum. Several axes count as one, in
/// row-major order. An empty axis is a ShapeError.
Tensor argmax(TensorRef x);
Tensor argmax(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor argmax(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The i64 position of the first NaN, or else of the first minimum, counted as argmax does.
Tensor argmin(TensorRef x);
Tensor argmin(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor argmin(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// Whether any element is non-zero, which is false over nothing.
Tensor any(TensorRef x);
Tensor any(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor any(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// Whether every element is non-zero, which is true over nothing.
Tensor all(TensorRef x);
Tensor all(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor all(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// log(sum(exp(x))) without overflow, which is minus infinity over nothing. Bools and integers give f32.
Tensor logsumexp(TensorRef x);
Tensor logsumexp(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor logsumexp(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

}  // namespace weft

#pragma once

#include <weft/reduce.h>

#include <cstdint>
#include <optional>
#include <utility>

// NumPy's statistics. A reduction has the three forms of those in reduce.h.
namespace weft {

// ---- Order statistics ----

/// How a quantile is made from the two elements around its position. These are NumPy's methods. The last five
/// pick one element, and so keep its type.
enum class QuantileMethod : std::uint8_t {
  linear,
  midpoint,
  averaged_inverted_cdf,
  interpolated_inverted_cdf,
  hazen,
  weibull,
  median_unbiased,
  normal_unbiased,
  lower,
  higher,
  nearest,
  inverted_cdf,
  closest_observation
};

/// The middle element, or the mean of the middle two. It is NaN if any element is, or over nothing. Bools and
/// integers give f32.
Tensor median(TensorRef x);
Tensor median(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor median(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The value below which the share `q` of the elements lies, otherwise as median. The axes of `q` come first
/// in the result. A number outside [0, 1] is a ValueError, and such an element of a tensor gives NaN.
Tensor quantile(TensorRef x, const Operand& q, QuantileMethod method = QuantileMethod::linear);
/// Over `axes`.
Tensor quantile(TensorRef x, const Operand& q, const Axes& axes,
                QuantileMethod method = QuantileMethod::linear);
/// Keeping `axes`.
Tensor quantile(TensorRef x, const Operand& q, const Axes& axes, KeepDims,
                QuantileMethod method = QuantileMethod::linear);

// ---- Reductions that skip NaN. On bools and integers they are the plain ones. ----

/// The sum, with NaN as 0.
Tensor nansum(TensorRef x);
Tensor nansum(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor nansum(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The product, with NaN as 1.
Tensor nanprod(TensorRef x);
Tensor nanprod(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor nanprod(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The mean of the elements that are not NaN, or NaN if there are none.
Tensor nanmean(TensorRef x);
Tensor nanmean(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor nanmean(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The variance of the elements that are not NaN, or NaN unless there are more than `ddof`.
Tensor nanvar(TensorRef x, Ddof ddof = Ddof{0});
Tensor nanvar(TensorRef x, const Axes& axes, Ddof ddof = Ddof{0});            ///< Over `axes`.
Tensor nanvar(TensorRef x, const Axes& axes, KeepDims, Ddof ddof = Ddof{0});  ///< Keeping `axes`.

/// The square root of nanvar.
Tensor nanstd(TensorRef x, Ddof ddof = Ddof{0});
Tensor nanstd(TensorRef x, const Axes& axes, Ddof ddof = Ddof{0});            ///< Over `axes`.
Tensor nanstd(TensorRef x, const Axes& axes, KeepDims, Ddof ddof = Ddof{0});  ///< Keeping `axes`.

/// The greatest element that is not NaN, or NaN if there is none. An empty axis is a ShapeError.
Tensor nanmax(TensorRef x);
Tensor nanmax(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor nanmax(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The least element that is not NaN, or NaN if there is none. An empty axis is a ShapeError.
Tensor nanmin(TensorRef x);
Tensor nanmin(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor nanmin(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The i64 position of the first nanmax, counted as argmax does, or -1 if all are NaN.
Tensor nanargmax(TensorRef x);
Tensor nanargmax(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor nanargmax(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The i64 position of the first nanmin, counted as argmin does, or -1 if all are NaN.
Tensor nanargmin(TensorRef x);
Tensor nanargmin(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor nanargmin(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The median of the elements that are not NaN, or NaN if there are none.
Tensor nanmedian(TensorRef x);
Tensor nanmedian(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor nanmedian(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// The quantile of the elements that are not NaN, or NaN if there are none.
Tensor nanquantile(TensorRef x, const Operand& q, QuantileMethod method = QuantileMethod::linear);
/// Over `axes`.
Tensor nanquantile(TensorRef x, const Operand& q, const Axes& axes,
                   QuantileMethod method = QuantileMethod::linear);
/// Keeping `axes`.
Tensor nanquantile(TensorRef x, const Operand& q, const Axes& axes, KeepDims,
                   QuantileMethod method = QuantileMethod::linear);

Tensor nancumsum(TensorRef x, Axis axis);   ///< The running sum, with NaN as 0.
Tensor nancumprod(TensorRef x, Axis axis);  ///< The running product, with NaN as 1.

// ---- Covariance ----

/// What the rows of cov's operand are, and how its observations count.
struct CovOptions {
  bool rowvar = true;                ///< Each row is a variable. If false, each column is.
  int ddof = 1;                      ///< What the count is lessened by. NumPy's `bias` is 0 here.
  std::optional<Tensor> fweights{};  ///< How often each observation was made.
  std::optional<Tensor> aweights{};  ///< How much each observation matters.
};
/// The covariance matrix of [variables, observations]. A vector is one variable, and gives rank 0. Bools and
/// integers give f32.
Tensor cov(TensorRef x, const CovOptions& options = {});
/// The same for the variables of `x` followed by those of `y`.
Tensor cov(TensorRef x, TensorRef y, const CovOptions& options = {});

/// What the rows of corrcoef's operand are.
struct CorrcoefOptions {
  bool rowvar = true;  ///< Each row is a variable. If false, each column is.
};
/// Pearson's correlations, which lie in [-1, 1], laid out as by cov. Those of a constant variable are NaN.
Tensor corrcoef(TensorRef x, CorrcoefOptions options = {});
/// The same for the variables of `x` followed by those of `y`.
Tensor corrcoef(TensorRef x, TensorRef y, CorrcoefOptions options = {});

// ---- Counting ----

/// The i64 number of elements that are not 0. NaN counts.
Tensor count_nonzero(TensorRef x);
Tensor count_nonzero(TensorRef x, const Axes& axes);            ///< Over `axes`.
Tensor count_nonzero(TensorRef x, const Axes& axes, KeepDims);  ///< Keeping `axes`.

/// How often each integer below `length` is in the vector `x`, as i64, or the sum of its `weights`. Greater
/// integers are left out, and a negative one is an IndexError on evaluation.
Tensor bincount(TensorRef x, const Dim& length, const std::optional<Tensor>& weights = {});

/// What a histogram covers and counts.
struct HistogramOptions {
  /// The outer edges of equal bins, as numbers or tensors of rank 0. By default the extreme finite elements.
  std::optional<std::pair<Operand, Operand>> range{};
  std::optional<Tensor> weights{};  ///< In the shape of `x`: what each element adds, in place of 1.
  bool density = false;             ///< Scales the result so that its integral is 1.
};
/// The i64 counts of the elements of `x` in so many equal bins, and the edges of those. A bin holds its left
/// edge, and the last both. NaN and what lies outside are left out. Bools and integers get edges in f64.
std::pair<Tensor, Tensor> histogram(TensorRef x, const Dim& bins = 10, const HistogramOptions& options = {});
/// The same between `edges`, a vector that must not descend.
std::pair<Tensor, Tensor> histogram(TensorRef x, const Tensor& edges, const HistogramOptions& options = {});

}  // namespace weft

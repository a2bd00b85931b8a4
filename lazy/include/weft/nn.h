#pragma once

#include <weft/tensor.h>

// The functions of neural networks, as PyTorch defines them. NaN propagates, f16 and bf16 round once, at
// the end, and integers and bools give f32, except in relu.
namespace weft {

Tensor relu(TensorRef x);       ///< maximum(x, 0), in the type of `x`.
Tensor sigmoid(TensorRef x);    ///< 1 / (1 + exp(-x)).
Tensor silu(TensorRef x);       ///< x * sigmoid(x).
Tensor softplus(TensorRef x);   ///< log(1 + exp(x)), without overflow.
Tensor gelu(TensorRef x);       ///< x * (1 + erf(x / sqrt(2))) / 2.
Tensor gelu_tanh(TensorRef x);  ///< The approximation of gelu by tanh.

/// exp(x) over its sum along `axis`, without overflow. A row of only minus infinity gives NaN.
Tensor softmax(TensorRef x, Axis axis = -1);
/// The logarithm of softmax, accurate also where that underflows.
Tensor log_softmax(TensorRef x, Axis axis = -1);
/// (x - mean) / sqrt(var + epsilon) * gain + bias, over as many last axes as `gain` has. Those axes,
/// `gain` and `bias` have one shape.
Tensor layer_norm(TensorRef x, const Tensor& gain, const Tensor& bias, double epsilon = 1e-5);
/// x / sqrt(mean(x * x) + epsilon) * gain, over as many last axes as `gain` has.
Tensor rms_norm(TensorRef x, const Tensor& gain, double epsilon = 1e-6);

/// x times the transpose of `weight`, plus `bias`: [..., in], [out, in] and [out] give [..., out]. Types
/// promote as in matmul.
Tensor linear(TensorRef x, const Tensor& weight, const std::optional<Tensor>& bias = {});

/// Which keys each query attends to, and how sharply.
struct AttentionOptions {
  /// Broadcasts to [..., heads, queries, keys]. A true entry attends, and a float entry is added to the
  /// score. False and minus infinity hide a key.
  std::optional<Tensor> mask{};
  /// Hides later keys. The last query lines up with the last key, as a key-value cache needs.
  bool causal = false;
  /// Multiplies the scores. By default 1 / sqrt(width).
  std::optional<double> scale{};
};
/// softmax(query * transposed key * scale) * value, on [..., heads, length, width]. The leading axes
/// broadcast, and `value` may have a width of its own. A query that attends to no key gives 0. A key
/// and a value that are hidden from a query do not reach its result, even if they are NaN.
Tensor attention(TensorRef query, const Tensor& key, const Tensor& value,
                 const AttentionOptions& options = {});

/// How a pixel is made from those around its position: from 1, 2 x 2 or 4 x 4 of them.
enum class Interpolation : std::uint8_t { nearest, bilinear, bicubic };
/// How `resize` samples.
struct ResizeOptions {
  Interpolation mode = Interpolation::nearest;  ///< The filter.
  /// Lines up the centres of the corner pixels, and not their outer edges. Not for `nearest`.
  bool align_corners = false;
};
/// Resamples [..., height, width] to a new height and width, as PyTorch's interpolate without antialiasing.
/// `nearest` keeps the type of `x`.
Tensor resize(TensorRef x, const Dim& height, const Dim& width, ResizeOptions options = {});

/// What grid_sample finds beyond the edge.
enum class GridPadding : std::uint8_t { zeros, border, reflection };
/// How grid_sample samples.
struct GridSampleOptions {
  Interpolation mode = Interpolation::bilinear;   ///< The filter, which takes in the depth too.
  GridPadding padding_mode = GridPadding::zeros;  ///< What lies beyond the edge.
  bool align_corners = false;  ///< -1 and 1 are the centres of the corner pixels, and not their outer edges.
};
/// Samples [batch, channels, height, width] at the points (x, y) of the grid [batch, rows, columns, 2],
/// giving [batch, channels, rows, columns]. Coordinates run from -1 to 1, and NaN lies before them all. With
/// a depth on both, the points are (x, y, z). The types promote.
Tensor grid_sample(TensorRef x, const Tensor& grid, GridSampleOptions options = {});

}  // namespace weft

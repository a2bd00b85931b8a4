#pragma once

#include <weft/tensor.h>

#include <optional>

// Windows that slide over signals, images and volumes, as PyTorch defines them. Along an axis of `size` there
// are (size + 2 * padding - dilation * (window - 1) - 1) / stride + 1 of them, and none is a ShapeError. The
// batch axis may be left out. f16 and bf16 round once, at the end.
namespace weft {

/// A number for the height and one for the width.
struct Pair {
  /// The same for both.
  Pair(int both) : height(both), width(both) {}
  /// One for each.
  Pair(int along_height, int along_width) : height(along_height), width(along_width) {}

  int height;  ///< For the last axis but one.
  int width;   ///< For the last axis.
};

/// A number each for the depth, the height and the width.
struct Triple {
  /// The same for all three.
  Triple(int all) : depth(all), height(all), width(all) {}
  /// One for each.
  Triple(int along_depth, int along_height, int along_width)
      : depth(along_depth), height(along_height), width(along_width) {}

  int depth;   ///< For the last axis but two.
  int height;  ///< For the last axis but one.
  int width;   ///< For the last axis.
};

/// How a convolution slides its filters. `PerAxis` is int, Pair or Triple.
template <class PerAxis>
struct ConvOptions {
  PerAxis stride = 1;    ///< From one window to the next.
  PerAxis padding = 0;   ///< Zeros on each side.
  PerAxis dilation = 1;  ///< From one element of a window to the next.
  int groups = 1;        ///< Both sets of channels are cut into this many groups, which do not mix.
};
using Conv1dOptions = ConvOptions<int>;     ///< For conv1d.
using Conv2dOptions = ConvOptions<Pair>;    ///< For conv2d.
using Conv3dOptions = ConvOptions<Triple>;  ///< For conv3d.

/// Slides filters [out, in / groups, window] over [batch, in, length], giving [batch, out, windows].
/// Otherwise as conv2d.
Tensor conv1d(TensorRef x, const Tensor& filters, Conv1dOptions options = {});
/// Slides filters [out, in / groups, rows, columns], which are not flipped, over [batch, in, height, width],
/// giving [batch, out, windows down, windows across]. The types promote; two bools are a TypeError.
Tensor conv2d(TensorRef x, const Tensor& filters, Conv2dOptions options = {});
/// Slides filters [out, in / groups, planes, rows, columns] over [batch, in, depth, height, width]. Otherwise
/// as conv2d.
Tensor conv3d(TensorRef x, const Tensor& filters, Conv3dOptions options = {});

/// The convolution that a transposed one is the transpose of.
template <class PerAxis>
struct ConvTransposeOptions {
  PerAxis stride = 1;   ///< How far apart the pixels of `x` land.
  PerAxis padding = 0;  ///< Taken off each side of the result.
  /// Added to the end of the result. It is less than the stride or the dilation.
  PerAxis output_padding = 0;
  PerAxis dilation = 1;  ///< From one element of a window to the next.
  int groups = 1;        ///< Both sets of channels are cut into this many groups, which do not mix.
};

/// Adds up a copy of the filters [in, out / groups, window] for each element of [batch, in, length], scaled
/// by that. It gives [batch, out, (length - 1) * stride - 2 * padding + dilation * (window - 1) +
/// output_padding + 1]. The types promote as in conv2d.
Tensor conv_transpose1d(TensorRef x, const Tensor& filters, ConvTransposeOptions<int> options = {});
/// The same along the height and the width.
Tensor conv_transpose2d(TensorRef x, const Tensor& filters, ConvTransposeOptions<Pair> options = {});
/// The same along the depth, the height and the width.
Tensor conv_transpose3d(TensorRef x, const Tensor& filters, ConvTransposeOptions<Triple> options = {});

/// How a maximum's window slides.
template <class PerAxis>
struct MaxPoolOptions {
  std::optional<PerAxis> stride{};  ///< By default the window, so that none overlap.
  PerAxis padding = 0;              ///< On each side, at most half a window. It never wins.
  PerAxis dilation = 1;             ///< From one element of a window to the next.
  bool ceil_mode = false;           ///< Also keeps a last window that starts in the input but overhangs.
};
using MaxPool2dOptions = MaxPoolOptions<Pair>;  ///< For max_pool2d.

/// How a mean's window slides.
template <class PerAxis>
struct AvgPoolOptions {
  std::optional<PerAxis> stride{};  ///< By default the window, so that none overlap.
  PerAxis padding = 0;              ///< Zeros on each side, at most half a window.
  bool ceil_mode = false;           ///< Also keeps a last window that starts in the input but overhangs.
  bool count_include_pad = true;    ///< Whether the divisor counts the padding. It never counts an overhang.
};
using AvgPool2dOptions = AvgPoolOptions<Pair>;  ///< For avg_pool2d.

/// The largest element of each window over the last two axes of [batch, channels, height, width]. NaN
/// propagates.
Tensor max_pool2d(TensorRef x, Pair window, MaxPool2dOptions options = {});
/// The same over the last axis of [batch, channels, length].
Tensor max_pool1d(TensorRef x, int window, MaxPoolOptions<int> options = {});
/// The same over the last three axes of [batch, channels, depth, height, width].
Tensor max_pool3d(TensorRef x, Triple window, MaxPoolOptions<Triple> options = {});
/// The mean of each window over the last two axes of [batch, channels, height, width]. Integers and bools
/// give f32, as in mean.
Tensor avg_pool2d(TensorRef x, Pair window, AvgPool2dOptions options = {});
/// The same over the last axis of [batch, channels, length].
Tensor avg_pool1d(TensorRef x, int window, AvgPoolOptions<int> options = {});
/// The same over the last three axes of [batch, channels, depth, height, width].
Tensor avg_pool3d(TensorRef x, Triple window, AvgPoolOptions<Triple> options = {});

}  // namespace weft

#pragma once

#include <weft/tensor.h>

#include <optional>

// Windows that slide over signals and images, as PyTorch defines them. Along an axis of `size` there are
// (size + 2 * padding - dilation * (window - 1) - 1) / stride + 1 of them, and none is a ShapeError. The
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

/// How conv1d slides its filters.
struct Conv1dOptions {
  int stride = 1;    ///< From one window to the next.
  int padding = 0;   ///< Zeros on each side.
  int dilation = 1;  ///< From one element of a window to the next.
  int groups = 1;    ///< Both sets of channels are cut into this many groups, which do not mix.
};

/// How conv2d slides its filters.
struct Conv2dOptions {
  Pair stride = 1;    ///< From one window to the next.
  Pair padding = 0;   ///< Zeros on each side.
  Pair dilation = 1;  ///< From one element of a window to the next.
  int groups = 1;     ///< Both sets of channels are cut into this many groups, which do not mix.
};

/// Slides filters [out, in / groups, window] over [batch, in, length], giving [batch, out, windows].
/// Otherwise as conv2d.
Tensor conv1d(TensorRef x, const Tensor& filters, Conv1dOptions options = {});
/// Slides filters [out, in / groups, rows, columns], which are not flipped, over [batch, in, height, width],
/// giving [batch, out, windows down, windows across]. The types promote; two bools are a TypeError.
Tensor conv2d(TensorRef x, const Tensor& filters, Conv2dOptions options = {});

/// How max_pool2d slides its window.
struct MaxPool2dOptions {
  std::optional<Pair> stride{};  ///< By default the window, so that none overlap.
  Pair padding = 0;              ///< On each side, at most half a window. It never wins.
  Pair dilation = 1;             ///< From one element of a window to the next.
  bool ceil_mode = false;        ///< Also keeps a last window that starts in the input but overhangs.
};

/// How avg_pool2d slides its window.
struct AvgPool2dOptions {
  std::optional<Pair> stride{};   ///< By default the window, so that none overlap.
  Pair padding = 0;               ///< Zeros on each side, at most half a window.
  bool ceil_mode = false;         ///< Also keeps a last window that starts in the input but overhangs.
  bool count_include_pad = true;  ///< Whether the divisor counts the padding. It never counts an overhang.
};

/// The largest element of each window over the last two axes of [batch, channels, height, width]. NaN
/// propagates.
Tensor max_pool2d(TensorRef x, Pair window, MaxPool2dOptions options = {});
/// The mean of each window over the last two axes of [batch, channels, height, width]. Integers and bools
/// give f32, as in mean.
Tensor avg_pool2d(TensorRef x, Pair window, AvgPool2dOptions options = {});

}  // namespace weft

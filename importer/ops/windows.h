#pragma once

#include "importer/call.h"

// Windows that slide over [batch, channels, spatial axes...], as convolutions and pooling describe them.
namespace weft::importer {

/// How a window slides along one axis.
struct Slide {
  Dim window;
  int stride = 1;
  int dilation = 1;
  Dim before = 0;  ///< The padding.
  Dim after = 0;

  /// From the first element of a window to past its last.
  [[nodiscard]] Dim span() const { return (window - 1) * dilation + 1; }
  /// Whether the padding is one number, as weft's own convolutions and pooling take it.
  [[nodiscard]] bool is_symmetric() const {
    return before.is_static() && after.is_static() && before == after;
  }
  /// Shares out a `total` of padding, with any odd one at the end or else at the start.
  void pad_evenly(const Dim& total, bool more_at_end);
};
using Slides = std::vector<Slide>;  ///< One for each spatial axis.

/// The sizes of `x` after its first two, of which there must be one at least.
Dims spatial_sizes(const Tensor& x);
/// The attribute auto_pad.
std::string_view padding_mode(const Call& c);
/// The attributes strides, dilations and pads, for a window of these sizes.
Slides explicit_slides(const Call& c, const Dims& window);
/// The same over `x`, with the padding that auto_pad asks for.
Slides slides_over(const Tensor& x, const Call& c, const Dims& window);

/// `x` with the padding of `slides`, filled with `value`.
Tensor pad_for(Tensor x, const Slides& slides, const Operand& value);
/// Along `axis` of `x`, which is padded already, the element at `offset` in each window.
Tensor window_elements(const Tensor& x, int axis, const Slide& slide, std::int64_t offset);

}  // namespace weft::importer

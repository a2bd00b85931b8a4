#pragma once

#include <weft/conv.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/conv.h"
#include "lazy/record.h"

// What convolution and pooling share: the checks of their windows, and the taps that matter.
namespace weft::lazy {

/// An option's value for each axis after the channels.
using PerAxis = std::vector<int>;
inline PerAxis per_axis(int one) { return {one}; }                                  ///< Of a signal.
inline PerAxis per_axis(Pair two) { return {two.height, two.width}; }               ///< Of an image.
inline PerAxis per_axis(Triple all) { return {all.depth, all.height, all.width}; }  ///< Of a volume.

/// `value`, which messages call `what`. Below `least` it is a ValueError.
std::int64_t at_least(int least, int value, std::string_view what);
/// The slide along each axis.
std::vector<ir::Slide> checked_slides(const PerAxis& stride, const PerAxis& padding, const PerAxis& dilation);

/// Throws a ShapeError unless `x` has channels and `spatial_axes` more, with or without a batch before them.
void require_channels(const Tensor& x, int spatial_axes);
/// Throws a ShapeError unless a window fits `axis`. The last may reach `overhang` beyond the padding.
void require_fit(const Tensor& x, int axis, const ir::Size& window, const ir::Slide& slide,
                 std::int64_t overhang = 0);

/// A symbolic number of taps cannot be unrolled, which costs more than a narrow margin does.
inline constexpr std::int64_t widest_kept_margin = 8;

/// The taps of a window that may meet the image, and the padding that they need.
struct Taps {
  ir::Size first;
  ir::Size count;
  ir::Size before;
  ir::Size after;
};
/// Without the others, a window larger than its image costs what the image does.
Taps taps_inside(const ir::Size& extent, const ir::Size& window, const ir::Slide& slide,
                 std::int64_t overhang = 0);

/// `pad`, unless both margins are 0.
Tensor with_margins(const Tensor& x, int axis, const ir::Size& before, const ir::Size& after,
                    const Operand& value);

}  // namespace weft::lazy

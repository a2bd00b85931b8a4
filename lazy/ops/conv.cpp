#include "ir/conv.h"

#include <weft/conv.h>
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/move.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "lazy/ops/average.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

using ir::Size;
using ir::Slide;
using lazy::describe;
using lazy::guards;
using Slides = std::array<Slide, 2>;

std::int64_t at_least(int least, int value, std::string_view what) {
  if (value < least) ir::fail<ValueError>("{} must be {} or more, but is {}", what, least, value);
  return value;
}

Slide checked_slide(int stride, int padding, int dilation) {
  return {at_least(1, stride, "the stride"), at_least(0, padding, "the padding"),
          at_least(1, dilation, "the dilation")};
}

Slides checked_slides(Pair stride, Pair padding, Pair dilation) {
  return {checked_slide(stride.height, padding.height, dilation.height),
          checked_slide(stride.width, padding.width, dilation.width)};
}

// Channels and `spatial_axes` more, with or without a batch axis before them.
void require_channels(const Tensor& x, int spatial_axes) {
  if (x.rank() == spatial_axes + 1 || x.rank() == spatial_axes + 2) return;
  ir::fail<ShapeError>("needs [batch, channels, {}], with or without the batch, but got {}",
                       spatial_axes == 1 ? "length" : "height, width", describe(x));
}

// The last window may reach `overhang` beyond the padding.
void require_fit(const Tensor& x, int axis, const Size& window, const Slide& slide,
                 std::int64_t overhang = 0) {
  const Size& extent = lazy::type_of(x).shape[axis];
  if (!guards().at_most(1, extent)) ir::fail<ShapeError>("axis {} of {} is empty", axis, describe(x));
  const Size padded = extent + 2 * slide.padding;
  if (!guards().at_most(slide.span(window), padded + overhang)) {
    ir::fail<ShapeError>("a window spans {}, but axis {} of {} has only {} with its padding",
                         slide.span(window).value(), axis, describe(x), padded.value());
  }
}

// A symbolic number of taps cannot be unrolled, which costs more than a narrow margin does.
constexpr std::int64_t widest_kept_margin = 8;

// The taps of a window that may meet the image, and the padding that they need.
struct Taps {
  Size first;
  Size count;
  Size before;
  Size after;
};

// Without the others, a window larger than its image costs what the image does.
Taps taps_inside(const Size& extent, const Size& window, const Slide& slide, std::int64_t overhang = 0) {
  const std::int64_t after = slide.padding + overhang;
  if (after <= (extent.is_constant() && window.is_constant() ? 0 : widest_kept_margin))
    return {0, window, slide.padding, after};
  // Dilated taps may all miss the image, or stride beyond the padding. One stays, and no margin turns
  // negative.
  const auto idle = [&](const Size& distance, std::int64_t margin, const Size& taps) {
    const Size missing = ir::ceil_div(ir::max(distance, 0), slide.dilation);
    return slide.dilation == 1 ? missing : ir::min(missing, ir::min(margin / slide.dilation, taps - 1));
  };
  const Size last_start = (slide.count(extent + overhang, window) - 1) * slide.stride;
  const Size first = idle(ir::min(slide.padding, slide.span(window) - 1) - last_start, slide.padding, window);
  const Size last = idle(slide.span(window) - slide.padding - extent, after, window - first);
  return {first, window - first - last, slide.padding - first * slide.dilation,
          after - last * slide.dilation};
}

Tensor with_margins(const Tensor& x, int axis, const Size& before, const Size& after, const Operand& value) {
  return before == 0 && after == 0 ? x : pad(x, axis, Dim(before), Dim(after), value);
}

// ---- Convolution ----

// Checked here, where the shapes are still the ones that the user wrote.
void check_convolution(const Tensor& x, const Tensor& filters, std::span<const Slide> slides,
                       std::int64_t groups) {
  const auto spatial_axes = static_cast<int>(slides.size());
  require_channels(x, spatial_axes);
  if (filters.rank() != spatial_axes + 2) {
    ir::fail<ShapeError>("needs filters [out, in / groups, {}], but got {}",
                         spatial_axes == 1 ? "window" : "rows, columns", describe(filters));
  }
  const ir::Shape& shape = lazy::type_of(filters).shape;
  const int channel_axis = x.rank() - spatial_axes - 1;
  const Size& channels = lazy::type_of(x).shape[channel_axis];
  if (!guards().equal(channels, shape[1] * groups)) {
    ir::fail<ShapeError>("with groups = {}, the filters {} take {} channels, but {} has {}", groups,
                         describe(filters), (shape[1] * groups).value(), describe(x), channels.value());
  }
  if (!guards().equal(ir::floor_mod(shape[0], groups), 0)) {
    ir::fail<ShapeError>("the {} filters of {} do not divide into {} groups", shape[0].value(),
                         describe(filters), groups);
  }
  for (int i = 0; i < spatial_axes; ++i) {
    if (!guards().at_most(1, shape[2 + i]))
      ir::fail<ShapeError>("the filters {} have an empty window", describe(filters));
    require_fit(x, channel_axis + 1 + i, shape[2 + i], slides[i]);
  }
}

Tensor convolve(Tensor x, Tensor filters, ir::ConvLayout layout) {
  for (const int i : {0, 1}) {
    if (layout.slides[i].padding <= widest_kept_margin) continue;  // Tiles skip it.
    const int axis = x.rank() - 2 + i;
    const Size window = lazy::type_of(filters).shape[2 + i];
    const Taps taps = taps_inside(lazy::type_of(x).shape[axis], window, layout.slides[i]);
    if (taps.count == window) continue;
    filters =
        lazy::record({.op = ir::Op::slice, .ints = {2 + i, 1}, .sizes = {taps.first, taps.count}}, {filters});
    const Size even = ir::min(taps.before, taps.after);
    const std::int64_t padding = layout.slides[i].padding = even.is_constant() ? even.constant() : 0;
    x = with_margins(x, axis, taps.before - padding, taps.after - padding, zeros({}, x.dtype()));
  }
  const lazy::Meeting both{x, filters};
  const DType dtype = both.dtype();
  const bool batched = x.rank() == 4;
  const Tensor result = lazy::record(layout.operation(), {both.operand(batched ? x : unsqueeze(x, 0), dtype),
                                                          both.operand(filters, dtype)})
                            .to(dtype);
  return batched ? result : squeeze(result, 0);
}

// ---- Pooling ----

// The windows of a pooling over the last two axes.
class Pooling {
 public:
  Pooling(const Tensor& x, Pair window, const Slides& slides, bool ceil_mode) {
    require_channels(x, 2);
    for (const int i : {0, 1}) {
      const Slide& slide = slides[i];
      const std::int64_t length = i == 0 ? window.height : window.width;
      if (slide.padding > length / 2) {
        ir::fail<ValueError>("the padding must be at most half of the window, but is {} for a window of {}",
                             slide.padding, length);
      }
      // Short of a whole stride, and never so far that a window could start beyond the input. That is a
      // constant, so rounding up needs no guard on the size.
      const std::int64_t overhang =
          ceil_mode ? std::min(slide.stride, slide.span(length).constant() - slide.padding) - 1 : 0;
      require_fit(x, x.rank() - 2 + i, length, slide, overhang);
      axes_[i] = {slide, length,
                  taps_inside(lazy::type_of(x).shape[x.rank() - 2 + i], length, slide, overhang)};
    }
  }

  // The number of elements in a window.
  [[nodiscard]] std::int64_t area() const { return axes_[0].window * axes_[1].window; }

  // The axes that run within a window, among the windows of `x`.
  static lazy::AxisList within(const Tensor& x) { return {x.rank() - 1, x.rank() + 1}; }

  // The windows of `x`, which is extended by the rank-0 `filling`.
  [[nodiscard]] Tensor windows(Tensor x, const Tensor& filling) const {
    const int first = x.rank() - 2;
    for (const int i : {0, 1})
      x = with_margins(x, first + i, axes_[i].taps.before, axes_[i].taps.after, filling);
    for (const int i : {1, 0}) x = lazy::record(axes_[i].slide.windows(first + i, axes_[i].taps.count), {x});
    return x;
  }

  // How many elements of `x`, and perhaps of its padding, each of its `windows` holds.
  [[nodiscard]] Tensor counts(const Tensor& x, const Tensor& windows, bool counts_padding) const {
    const auto along = [&](int i) {
      const Slide& slide = axes_[i].slide;
      const std::int64_t margin = counts_padding ? slide.padding : 0;
      const Tensor starts = arange(windows.shape(2 * i - 4)) * slide.stride - slide.padding;
      return (minimum(starts + axes_[i].window, x.shape(i - 2) + margin) - maximum(starts, -margin)).to(f64);
    };
    return unsqueeze(along(0), 1) * along(1);
  }

 private:
  struct PooledAxis {
    Slide slide;
    std::int64_t window = 1;
    Taps taps;
  };

  std::array<PooledAxis, 2> axes_;
};

// The window comes first, since a bad one would otherwise be reported as the stride that it stands in for.
Slides pooling_slides(Pair window, std::optional<Pair> stride, Pair padding, Pair dilation) {
  at_least(1, std::min(window.height, window.width), "the window");
  return checked_slides(stride.value_or(window), padding, dilation);
}

}  // namespace

Tensor conv1d(TensorRef x, const Tensor& filters, Conv1dOptions options) {
  const ir::CallSite site("conv1d", x.line);
  const ir::ConvLayout layout{{Slide{}, checked_slide(options.stride, options.padding, options.dilation)},
                              at_least(1, options.groups, "groups")};
  check_convolution(x, filters, std::span(layout.slides).last(1), layout.groups);
  return squeeze(convolve(unsqueeze(x, -2), unsqueeze(filters, -2), layout), -2);
}

Tensor conv2d(TensorRef x, const Tensor& filters, Conv2dOptions options) {
  const ir::CallSite site("conv2d", x.line);
  const ir::ConvLayout layout{checked_slides(options.stride, options.padding, options.dilation),
                              at_least(1, options.groups, "groups")};
  check_convolution(x, filters, layout.slides, layout.groups);
  return convolve(x, filters, layout);
}

Tensor max_pool2d(TensorRef x, Pair window, MaxPool2dOptions options) {
  const ir::CallSite site("max_pool2d", x.line);
  const Pooling pooling(x, window, pooling_slides(window, options.stride, options.padding, options.dilation),
                        options.ceil_mode);
  const Tensor lowest = lazy::record(ir::lowest(x->dtype()), lazy::is_weak(x));
  return lazy::record({.op = ir::Op::reduce_max, .ints = Pooling::within(x)}, {pooling.windows(x, lowest)});
}

Tensor avg_pool2d(TensorRef x, Pair window, AvgPool2dOptions options) {
  const ir::CallSite site("avg_pool2d", x.line);
  const Pooling pooling(x, window, pooling_slides(window, options.stride, options.padding, 1),
                        options.ceil_mode);
  const DType dtype = lazy::float_type(x->dtype());
  const Tensor windows = pooling.windows(x, zeros({}, x->dtype()));
  if (options.count_include_pad && !options.ceil_mode)
    return lazy::average(windows, Pooling::within(x), pooling.area()).to(dtype);
  const Tensor counts = pooling.counts(x, windows, options.count_include_pad);
  return lazy::average(windows, Pooling::within(x), counts).to(dtype);
}

}  // namespace weft

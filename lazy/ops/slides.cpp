#include "lazy/ops/slides.h"

#include <weft/move.h>

#include <array>

#include "lazy/ops/arguments.h"

namespace weft::lazy {

using ir::Size;
using ir::Slide;

std::int64_t at_least(int least, int value, std::string_view what) {
  if (value < least) ir::fail<ValueError>("{} must be {} or more, but is {}", what, least, value);
  return value;
}

std::vector<Slide> checked_slides(const PerAxis& stride, const PerAxis& padding, const PerAxis& dilation) {
  std::vector<Slide> slides(stride.size());
  for (std::size_t i = 0; i < slides.size(); ++i) {
    slides[i] = {at_least(1, stride[i], "the stride"), at_least(0, padding[i], "the padding"),
                 at_least(1, dilation[i], "the dilation")};
  }
  return slides;
}

void require_channels(const Tensor& x, int spatial_axes) {
  if (x.rank() == spatial_axes + 1 || x.rank() == spatial_axes + 2) return;
  constexpr std::array names{"length", "height, width", "depth, height, width"};
  ir::fail<ShapeError>("needs [batch, channels, {}], with or without the batch, but got {}",
                       names[spatial_axes - 1], describe(x));
}

void require_fit(const Tensor& x, int axis, const Size& window, const Slide& slide, std::int64_t overhang) {
  const Size& extent = type_of(x).shape[axis];
  if (!guards().at_most(1, extent)) ir::fail<ShapeError>("axis {} of {} is empty", axis, describe(x));
  const Size padded = extent + 2 * slide.padding;
  if (!guards().at_most(slide.span(window), padded + overhang)) {
    ir::fail<ShapeError>("a window spans {}, but axis {} of {} has only {} with its padding",
                         slide.span(window).value(), axis, describe(x), padded.value());
  }
}

Taps taps_inside(const Size& extent, const Size& window, const Slide& slide, std::int64_t overhang) {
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

}  // namespace weft::lazy

#include "importer/ops/windows.h"

#include <weft/weft.h>

#include "importer/ops/helpers.h"

namespace weft::importer {

void Slide::pad_evenly(const Dim& total, bool more_at_end) {
  before = more_at_end ? total / 2 : total - total / 2;
  after = total - before;
}

Dims spatial_sizes(const Tensor& x) {
  if (x.rank() < 3) ir::fail<ShapeError>("a tensor of rank {} has no spatial axis", x.rank());
  const Dims shape = dims_of(x);
  return {shape.begin() + 2, shape.end()};
}

std::string_view padding_mode(const Call& c) {
  return c.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
}

Slides explicit_slides(const Call& c, const Dims& window) {
  const std::size_t rank = window.size();
  const std::vector<int> strides = c.integers("strides", rank, 1, 1);
  const std::vector<int> dilations = c.integers("dilations", rank, 1, 1);
  const std::vector<int> pads = c.integers("pads", 2 * rank, 0, 0);
  Slides slides;
  for (std::size_t i = 0; i < rank; ++i)
    slides.push_back({window[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  return slides;
}

Slides slides_over(const Tensor& x, const Call& c, const Dims& window) {
  const Dims extents = spatial_sizes(x);
  if (extents.size() != window.size())
    ir::fail<ShapeError>("its window has {} axes, but its input {} spatial ones", window.size(),
                         extents.size());
  Slides slides = explicit_slides(c, window);
  const std::string_view mode = padding_mode(c);
  for (std::size_t i = 0; i < slides.size() && mode.starts_with("SAME"); ++i) {
    const Dim last_start = (extents[i] - 1) / slides[i].stride * slides[i].stride;
    slides[i].pad_evenly(maximum(last_start + slides[i].span() - extents[i], 0), mode == "SAME_UPPER");
  }
  return slides;
}

Tensor pad_for(Tensor x, const Slides& slides, const Operand& value) {
  for (int i = 0; i < std::ssize(slides); ++i)
    x = pad_or_crop(x, 2 + i, slides[i].before, slides[i].after, value);
  return x;
}

Tensor window_elements(const Tensor& x, int axis, const Slide& slide, std::int64_t offset) {
  const Dim first = Dim(offset) * slide.dilation;
  const Dim starts = x.shape(axis) - slide.span() + 1;
  if (starts < 1) ir::fail<ShapeError>("a window is longer than axis {} with its padding", axis);
  return slice(split_sizes(x, {first, starts, slide.span() - 1 - first}, axis)[1], axis, {}, {},
               slide.stride);
}

}  // namespace weft::importer

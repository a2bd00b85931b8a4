#include "ir/convolutions.h"

#include <algorithm>
#include <numeric>

namespace weft::ir::formula {
namespace {

// A conv's own padding can be skipped by its tiles. But it is no size, so each value needs a compile.
constexpr std::int64_t widest_own_padding = 8;

// Pixel i of x reaches position i * stride + j * dilation through tap j. Taps that lie a `period` apart reach
// the same offset within a stride, and form a *phase*. A phase is a plain convolution with its own taps,
// turned round. Phases with equally many taps are the channels of one convolution, so an axis needs two at
// most.
class TransposedConvolution {
 public:
  TransposedConvolution(const Slides& slides, std::int64_t groups, const Shape& extents)
      : slides_(slides), groups_(groups), extents_(extents), plain_(slides.size()) {}

  // `filters` are [out, in / groups, window...], and the axes before the `i`th are already in phases.
  Expr from_axis(int i, Expr x, Expr filters) {
    if (i == std::ssize(slides_)) return convolve(x, filters, plain_, groups_);
    const Slide& slide = slides_[i];
    const int axis = 2 + i;
    const std::int64_t period = slide.stride / std::gcd(slide.stride, slide.dilation);
    const Size window = filters.extent(axis);
    const Size taps = ceil_div(window, period);
    // So many phases have all of those taps. A symbolic window is filled up, since its cases would multiply.
    const Size longer = window.is_constant() ? window - (taps - 1) * period : period;
    filters = pad(filters, axis, 0, (taps - 1) * period + longer - window);

    // Only the strides that hold the result are computed. A dilated phase may start some strides late.
    const std::int64_t latest = (period - 1) * slide.dilation / slide.stride;
    const std::int64_t first = slide.padding / slide.stride - latest;
    const Size count = ceil_div(extents_[i] + slide.padding, slide.stride) - first;
    plain_[i] = {.dilation = slide.dilation * period / slide.stride};
    // All phases read the same pixels, so that they share one copy of them.
    const Size reach = plain_[i].span(taps) - 1;
    const bool reaches_all =
        slide.dilation == 1 &&
        provably_at_most(extents_[i] + slide.padding, (x.extent(axis) - 1) * slide.stride + window);
    const Size before = add_margins(i, x, reach - first, first + count - x.extent(axis), reaches_all);
    const auto some_phases = [&](Expr own) {
      const Size start = before + first - (plain_[i].span(own.extent(axis)) - 1);
      return slice(of_phases(i, x, own), axis, start, count);
    };

    Expr result;
    if (longer == period || taps == 1) {
      result = pad(some_phases(split_axis(filters, axis, taps, longer)), axis + 1, 0, period - longer);
    } else {
      const Expr whole = op(Slide{.stride = period}.windows(axis, longer), {filters});
      const Expr rest = split_axis(slice(filters, axis, 0, (taps - 1) * period), axis, taps - 1, period);
      const Expr shorter = slice(rest, axis + 1, longer, period - longer);
      result = concatenate({some_phases(whole), some_phases(shorter)}, axis + 1);
    }
    if (slide.dilation > 1 && slide.stride > 1) result = by_offset(result, axis, slide, latest);
    return slice(merge_axes(result, axis, axis + 1), axis, slide.padding % slide.stride, extents_[i]);
  }

 private:
  // Has the `i`th axis of `x` begin and end with at least so many zeros, or fewer pixels if that is negative.
  // Returns how many it then begins with. Unless `x` reaches all results, the zeros are ops of their own,
  // from which a gradient sees what is dropped.
  Size add_margins(int i, Expr& x, const Size& before, const Size& after, bool reaches_all) {
    const auto is_narrow = [](const Size& margin) {
      return margin.is_constant() && margin.constant() >= 0 && margin.constant() <= widest_own_padding;
    };
    if (reaches_all && is_narrow(before) && is_narrow(after))
      return plain_[i].padding = std::max(before.constant(), after.constant());
    const int axis = 2 + i;
    x = slice(pad(x, axis, max(before, 0), max(after, 0)), axis, max(-before, 0),
              before + x.extent(axis) + after);
    return before;
  }

  // `filters` have [taps, phases] for the `i`th axis, and the result has [strides, phases].
  Expr of_phases(int i, Expr x, Expr filters) {
    const int axis = 2 + i;
    const Size phases = filters.extent(axis + 1);
    const Size out = floor_div(filters.extent(0), groups_);
    // The channels of one phase stay side by side, where lanes run along them.
    filters = merge_axes(move_axis(split_axis(reversed(filters, axis), 0, groups_, out), axis + 2, 1), 0, 2);
    const Expr all =
        split_axis(split_axis(from_axis(i + 1, x, filters), 1, groups_, phases * out), 2, phases, out);
    return merge_axes(move_axis(all, 2, axis + 2), 1, 2);
  }

  // Puts dilated phases in the order of their offsets, with zeros for those that no tap reaches.
  static Expr by_offset(Expr phases, int axis, const Slide& slide, std::int64_t latest) {
    const std::int64_t common = std::gcd(slide.stride, slide.dilation);
    Exprs pieces(slide.stride / common);
    for (std::int64_t phase = 0; phase < std::ssize(pieces); ++phase) {
      const std::int64_t position = phase * slide.dilation;
      const Expr own = slice(slice(phases, axis + 1, phase, 1), axis, latest - position / slide.stride,
                             phases.extent(axis) - latest);
      pieces[position % slide.stride / common] = pad(own, axis + 1, 0, common - 1);
    }
    return concatenate(pieces, axis + 1);
  }

  const Slides& slides_;
  std::int64_t groups_;
  const Shape& extents_;
  Slides plain_;  // Of the convolution that is being made.
};

}  // namespace

Expr convolve(Expr images, Expr filters, const Slides& slides, std::int64_t groups) {
  if (slides.size() == 2)
    return op(ConvLayout{{slides[0], slides[1]}, groups}.operation(), {images, filters});
  if (slides.size() == 1)
    return merge_axes(convolve(unsqueeze(images, {2}), unsqueeze(filters, {2}), {Slide{}, slides[0]}, groups),
                      2, 3);

  // Along the depth, the windows join the batch and their taps join the channels of each group.
  const Slide& deep = slides[0];
  const Expr windows = op(deep.windows(3, filters.extent(2)),
                          {split_groups(pad(images, 2, deep.padding, deep.padding), 1, groups)});
  // From [batch, group, in, window, tap, height, width].
  const Expr planes = merge_axes(merge_axes(transpose(windows, {0, 3, 1, 4, 2, 5, 6}), 2, 4), 0, 1);
  const Expr sums = convolve(planes, merge_axes(move_axis(filters, 2, 1), 1, 2), part(slides, 1), groups);
  return move_axis(split_axis(sums, 0, images.extent(0), windows.extent(3)), 1, 2);
}

Expr convolve_transposed(Expr x, Expr filters, const Slides& slides, std::int64_t groups,
                         const Shape& extents) {
  const Expr turned = merge_axes(move_axis(split_groups(filters, 0, groups), 2, 1), 0, 1);
  return TransposedConvolution(slides, groups, extents).from_axis(0, x, turned);
}

}  // namespace weft::ir::formula

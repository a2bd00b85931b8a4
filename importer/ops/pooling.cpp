#include <weft/weft.h>

#include <algorithm>

#include "importer/ops/helpers.h"
#include "importer/ops/table.h"
#include "importer/ops/windows.h"

namespace weft::importer {
namespace {

Dims kernel_shape(const Call& c) {
  const std::vector<int> sizes = c.integers("kernel_shape", spatial_sizes(c[0]).size(), 0, 1);
  return {sizes.begin(), sizes.end()};
}

bool rounds_up(const Call& c) { return c.flag("ceil_mode") && padding_mode(c) == "NOTSET"; }

// Each element holds its own position, in row-major order.
Tensor positions_in(const Dims& shape) { return reshape(arange(zeros(shape).size()), shape); }

// The windows of a pooling over any number of axes.
class Windows {
 public:
  Windows(Slides slides, bool keeps_overhang) : slides_(std::move(slides)) {
    for (const Slide& slide : slides_) {
      // Short of a whole stride, and never so far that a window could start beyond the input.
      const Dim overhang = keeps_overhang ? minimum(slide.stride, slide.span() - slide.after) - 1 : 0;
      overhangs_.push_back({.window = 1, .after = overhang});
    }
  }

  explicit Windows(const Call& c) : Windows(slides_over(c[0], c, kernel_shape(c)), rounds_up(c)) {}

  // Each window of `x` along a new last axis, with `padding` around `x` and `beyond` past that.
  [[nodiscard]] Tensor of(const Tensor& x, const Operand& padding, const Operand& beyond) const {
    Tensor windows = pad_for(pad_for(x, slides_, padding), overhangs_, beyond);
    for (int i = 0; i < std::ssize(slides_); ++i) {
      const std::int64_t length = slides_[i].window.value();
      if (length > longest_window)
        unsupported(fmt::format("a window of more than {} along an axis", longest_window));
      Tensors elements;
      for (std::int64_t offset = 0; offset < length; ++offset)
        elements.push_back(window_elements(windows, 2 + i, slides_[i], offset));
      windows = stack(elements, -1);
    }
    return flatten(windows, x.rank());
  }

  // How many elements each window of `x` has.
  [[nodiscard]] Tensor counts(const Tensor& x, bool with_padding) const {
    Dims plane = dims_of(x);
    plane[0] = plane[1] = 1;
    return sum(of(ones(plane), with_padding, 0), -1);
  }

  // Whether weft's own pooling, which needs no copy of the windows, does the same.
  [[nodiscard]] bool is_plain() const {
    const auto suits = [](const Slide& slide) {
      return slide.is_symmetric() && 2 * slide.before <= slide.window && slide.dilation == 1;
    };
    return slides_.size() <= 2 && std::ranges::all_of(slides_, suits);
  }

  // Calls such a pooling with `x` as images, the window, the stride and the padding.
  [[nodiscard]] Tensor plain(const Tensor& x, const auto& pool) const {
    const Slide down = slides_.size() == 2 ? slides_.front() : Slide{.window = 1};
    const Slide& across = slides_.back();
    const auto pair = [](const Dim& a, const Dim& b) {
      return Pair(static_cast<int>(a.value()), static_cast<int>(b.value()));
    };
    const Tensor pooled = pool(x.rank() == 4 ? x : unsqueeze(x, 2), pair(down.window, across.window),
                               pair(down.stride, across.stride), pair(down.before, across.before));
    return x.rank() == 4 ? pooled : squeeze(pooled, 2);
  }

 private:
  static constexpr std::int64_t longest_window = 4096;  // Each of its elements is a few ops.

  Slides slides_;
  Slides overhangs_;  // As more padding.
};

Tensor positions_of_maxima(const Call& c, const Windows& windows, const Tensor& values) {
  // With storage_order, positions count through the spatial axes in reverse.
  std::vector<int> order = axes_between(0, c[0].rank());
  if (c.flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  const Tensor positions =
      windows.of(transpose(positions_in(dims_of(transpose(c[0], order))), order), -1, -1);
  const Tensor is_best = (positions >= 0) & ((values == max(values, -1, keepdims)) | isnan(values));
  return squeeze(gather(positions, -1, argmax(is_best, -1, keepdims)), -1);
}

Tensors max_pool(const Call& c) {
  const Windows windows(c);
  if (windows.is_plain() && c.outputs() == 1) {
    return {windows.plain(c[0], [&](const Tensor& x, Pair window, Pair stride, Pair padding) {
      return max_pool2d(x, window, {.stride = stride, .padding = padding, .ceil_mode = rounds_up(c)});
    })};
  }
  const Tensor lowest = lowest_value(c[0].dtype());
  const Tensor values = windows.of(c[0], lowest, lowest);
  Tensor maxima = max(values, -1);
  if (ir::is_float(maxima.dtype())) {
    // Minus infinity ties with the padding, which must get no share of the derivative.
    const Tensor counts = windows.counts(c[0], false);
    const Tensor shared = (sum(windows.of(c[0], 0, 0), -1) / maximum(counts, 1)).to(maxima.dtype());
    maxima = where((maxima == lowest) & (counts > 0), shared, maxima);
  }
  return {maxima, positions_of_maxima(c, windows, values)};
}

Tensor average_pool(const Call& c) {
  const Windows windows(c);
  const bool counts_padding = c.flag("count_include_pad");
  if (windows.is_plain()) {
    return windows.plain(c[0], [&](const Tensor& x, Pair window, Pair stride, Pair padding) {
      return avg_pool2d(x, window, {stride, padding, rounds_up(c), counts_padding});
    });
  }
  const Tensor counts = windows.counts(c[0], counts_padding);
  return (sum(windows.of(c[0], 0, 0).to(f64), -1) / counts).to(c[0].dtype());
}

Tensor norm_pool(const Call& c) {
  return squeeze(p_norm(Windows(c).of(c[0], 0, 0), c.count("p", 2), -1).value(), -1).to(c[0].dtype());
}

std::vector<int> spatial_axes(const Call& c) { return axes_between(2, c[0].rank()); }

Tensor global_norm_pool(const Call& c) {
  return p_norm(c[0], c.count("p", 2), spatial_axes(c)).value().to(c[0].dtype());
}

Tensor max_unpool(const Call& c) {
  const Slides slides = explicit_slides(c, kernel_shape(c));
  Dims shape = dims_of(c[0]);
  for (std::size_t i = 0; i < slides.size(); ++i)
    shape[2 + i] =
        (shape[2 + i] - 1) * slides[i].stride + slides[i].window - slides[i].before - slides[i].after;
  // ONNX's own tests count the positions in the usual shape, and ONNX Runtime in this one.
  if (c.has(2) && c.sizes(2) != shape)
    ir::fail<ShapeError>("weft does not support an output_shape that differs from the usual one");
  return reshape(scatter(flatten(zeros(shape, c[0].dtype())), 0, flatten(c[1]), flatten(c[0])), shape);
}

// Adds each element to the pixel that its window shows, and those on the padding to a spare one.
Tensor columns_to_image(const Call& c) {
  const Tensor& columns = c.with_rank(0, 3);
  Dims shape = c.sizes(1);
  const Dims block = c.sizes(2);
  if (shape.size() != block.size() || shape.empty())
    malformed("its image_shape and block_shape differ in length");
  shape.insert(shape.begin(), {1, 1});
  const Tensor pixels = positions_in(shape);
  const Tensor shown = Windows(explicit_slides(c, block), false).of(pixels, pixels.size(), 0);
  shape[0] = columns.shape(0);
  shape[1] = columns.shape(1) / shown.shape(-1);
  const Tensor sums = index_reduce(zeros({shape[0], shape[1], pixels.size() + 1}, columns.dtype()), 2,
                                   flatten(moveaxis(shown, -1, 0)),
                                   reshape(columns, {shape[0], shape[1], shown.size()}), Reduce::sum);
  return reshape(pad_or_crop(sums, 2, 0, -1), shape);
}

}  // namespace

Rows pooling_rows() {
  const std::string sliding = "auto_pad ceil_mode dilations kernel_shape pads strides";
  return {
      {"AveragePool", average_pool, sliding + " count_include_pad"},
      {"Col2Im", columns_to_image, "dilations pads strides"},
      {"GlobalAveragePool", [](const Call& c) { return mean(c[0], spatial_axes(c), keepdims); }},
      {"GlobalLpPool", global_norm_pool, "p"},
      {"GlobalMaxPool", [](const Call& c) { return max(c[0], spatial_axes(c), keepdims); }},
      {"LpPool", norm_pool, sliding + " p"},
      {"MaxPool", max_pool, sliding + " storage_order"},
      {"MaxUnpool", max_unpool, "kernel_shape pads strides"},
  };
}

}  // namespace weft::importer

#include <weft/conv.h>
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/move.h>

#include <algorithm>
#include <vector>

#include "lazy/ops/average.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/slides.h"

namespace weft {
namespace {

// The windows of a pooling over the last axes of `x`.
class Pooling {
 public:
  template <class Each>
  Pooling(const Tensor& x, Each window, const auto& options, Each dilation) : x_(x) {
    const lazy::PerAxis lengths = lazy::per_axis(window);
    // The window comes first, since a bad one would otherwise be reported as the stride that it stands in
    // for.
    lazy::at_least(1, std::ranges::min(lengths), "the window");
    const std::vector<ir::Slide> slides =
        lazy::checked_slides(lazy::per_axis(options.stride.value_or(window)), lazy::per_axis(options.padding),
                             lazy::per_axis(dilation));
    lazy::require_channels(x, static_cast<int>(lengths.size()));
    first_ = x.rank() - static_cast<int>(lengths.size());
    for (std::size_t i = 0; i < lengths.size(); ++i) add_axis(lengths[i], slides[i], options.ceil_mode);
  }

  // The number of elements in a window.
  [[nodiscard]] double area() const {
    double elements = 1;
    for (const PooledAxis& axis : axes_) elements *= static_cast<double>(axis.window);
    return elements;
  }

  // The axes that run within a window, among those of windows().
  [[nodiscard]] lazy::AxisList within() const {
    lazy::AxisList axes(axes_.size());
    for (int i = 0; i < std::ssize(axes); ++i) axes[i] = first_ + 2 * i + 1;
    return axes;
  }

  // The windows of `x`, which is extended by the rank-0 `filling`.
  [[nodiscard]] Tensor windows(const Tensor& filling) const {
    Tensor x = x_;
    for (int i = 0; i < std::ssize(axes_); ++i)
      x = lazy::with_margins(x, first_ + i, axes_[i].taps.before, axes_[i].taps.after, filling);
    for (auto i = static_cast<int>(axes_.size()); i-- > 0;)
      x = lazy::record(axes_[i].slide.windows(first_ + i, axes_[i].taps.count), {x});
    return x;
  }

  // How many elements of `x`, and perhaps of its padding, each of its `windows` holds.
  [[nodiscard]] Tensor counts(const Tensor& windows, bool counts_padding) const {
    const auto along = [&](int i) {
      const ir::Slide& slide = axes_[i].slide;
      const std::int64_t margin = counts_padding ? slide.padding : 0;
      const Tensor starts = arange(windows.shape(first_ + 2 * i)) * slide.stride - slide.padding;
      return (minimum(starts + axes_[i].window, x_.shape(first_ + i) + margin) - maximum(starts, -margin))
          .to(f64);
    };
    Tensor product = along(0);
    for (int i = 1; i < std::ssize(axes_); ++i) product = unsqueeze(product, -1) * along(i);
    return product;
  }

 private:
  struct PooledAxis {
    ir::Slide slide;
    std::int64_t window = 1;
    lazy::Taps taps;
  };

  void add_axis(std::int64_t length, const ir::Slide& slide, bool ceil_mode) {
    if (slide.padding > length / 2) {
      ir::fail<ValueError>("the padding must be at most half of the window, but is {} for a window of {}",
                           slide.padding, length);
    }
    // Short of a whole stride, and never so far that a window could start beyond the input. That is a
    // constant, so rounding up needs no guard on the size.
    const std::int64_t overhang =
        ceil_mode ? std::min(slide.stride, slide.span(length).constant() - slide.padding) - 1 : 0;
    const int axis = first_ + static_cast<int>(axes_.size());
    lazy::require_fit(x_, axis, length, slide, overhang);
    axes_.push_back(
        {slide, length, lazy::taps_inside(lazy::type_of(x_).shape[axis], length, slide, overhang)});
  }

  const Tensor& x_;
  int first_ = 0;
  std::vector<PooledAxis> axes_;
};

template <class Each>
Tensor pool_maxima(std::string_view name, TensorRef x, Each window, const MaxPoolOptions<Each>& options) {
  const ir::CallSite site(name, x.line);
  const Pooling pooling(x, window, options, options.dilation);
  const Tensor lowest = lazy::record(ir::lowest(x->dtype()), lazy::is_weak(x));
  return lazy::record({.op = ir::Op::reduce_max, .ints = pooling.within()}, {pooling.windows(lowest)});
}

template <class Each>
Tensor pool_means(std::string_view name, TensorRef x, Each window, const AvgPoolOptions<Each>& options) {
  const ir::CallSite site(name, x.line);
  const Pooling pooling(x, window, options, Each(1));
  const DType dtype = lazy::float_type(x->dtype());
  const Tensor windows = pooling.windows(zeros({}, x->dtype()));
  if (options.count_include_pad && !options.ceil_mode)
    return lazy::average(windows, pooling.within(), pooling.area()).to(dtype);
  return lazy::average(windows, pooling.within(), pooling.counts(windows, options.count_include_pad))
      .to(dtype);
}

}  // namespace

Tensor max_pool1d(TensorRef x, int window, MaxPoolOptions<int> options) {
  return pool_maxima("max_pool1d", x, window, options);
}

Tensor max_pool2d(TensorRef x, Pair window, MaxPool2dOptions options) {
  return pool_maxima("max_pool2d", x, window, options);
}

Tensor max_pool3d(TensorRef x, Triple window, MaxPoolOptions<Triple> options) {
  return pool_maxima("max_pool3d", x, window, options);
}

Tensor avg_pool1d(TensorRef x, int window, AvgPoolOptions<int> options) {
  return pool_means("avg_pool1d", x, window, options);
}

Tensor avg_pool2d(TensorRef x, Pair window, AvgPool2dOptions options) {
  return pool_means("avg_pool2d", x, window, options);
}

Tensor avg_pool3d(TensorRef x, Triple window, AvgPoolOptions<Triple> options) {
  return pool_means("avg_pool3d", x, window, options);
}

}  // namespace weft

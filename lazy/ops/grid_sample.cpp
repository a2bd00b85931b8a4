// Each sample is a weighted sum of a few gathers from the flattened image. Positions and weights have no axis
// for the channels, and so are worked out once for them all.
#include <weft/elementwise.h>
#include <weft/move.h>
#include <weft/nn.h>

#include <optional>
#include <vector>

#include "lazy/ops/cubic.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

// One of the pixels that each sample is made from.
struct GridTap {
  Tensor position;
  std::optional<Tensor> weight{};
  std::optional<Tensor> is_inside{};  // Where padding is zeros.
};

// An axis of the image.
class SampledAxis {
 public:
  SampledAxis(const Dim& extent, GridSampleOptions options) : extent_(extent), options_(options) {}

  [[nodiscard]] std::vector<GridTap> taps(const Tensor& coordinate) const {
    const Tensor scaled = options_.align_corners ? (coordinate + 1) * 0.5 * (extent_ - 1)
                                                 : ((coordinate + 1) * extent_ - 1) * 0.5;
    if (options_.mode == Interpolation::nearest) return {tap_at(round(brought_near(scaled)))};
    if (options_.mode == Interpolation::bilinear) {
      const Tensor centre = brought_near(scaled);
      const Tensor left = floor(centre);
      return {tap_at(left, 1 - (centre - left)), tap_at(left + 1, centre - left)};
    }
    // A cubic reaches two pixels, so the padding applies to each tap.
    const Tensor left = floor(scaled);
    const Tensor share = where(isfinite(scaled), scaled - left, 0);
    std::vector<GridTap> all;
    for (const int step : {-1, 0, 1, 2}) {
      const Tensor distance = step > 0 ? step - share : share - step;
      all.push_back(tap_at(brought_near(left + step), lazy::cubic_weight(distance, step == 0 || step == 1)));
    }
    return all;
  }

 private:
  // On an end, the derivative is 0, as in PyTorch. NaN goes to the lower one.
  static Tensor clamped(const Tensor& x, const Dim& low, const Dim& high) {
    return where(x > low, where(x < high, x, high), low);
  }

  // A finite position that sees the same as `x`. Unless padding is zeros, it lies inside.
  [[nodiscard]] Tensor brought_near(const Tensor& x) const {
    if (options_.padding_mode == GridPadding::zeros) return clamped(x, -2, extent_ + 1);
    if (options_.padding_mode == GridPadding::border) return clamped(x, 0, extent_ - 1);
    const double mirror = options_.align_corners ? 0 : -0.5;
    const Tensor period =
        lazy::materialize(2 * maximum(extent_ - (options_.align_corners ? 1 : 0), Dim(1)), x.dtype());
    const Tensor distance = abs(x - mirror);
    const Tensor within = distance - floor(distance / period) * period;
    return clamped(minimum(within, period - within) + mirror, 0, extent_ - 1);
  }

  [[nodiscard]] GridTap tap_at(const Tensor& pixel, std::optional<Tensor> weight = {}) const {
    // Vectors convert floats to 32 bits in one instruction.
    const bool is_short = extent_ < Dim(1 << 30);
    GridTap tap{clip(pixel.to(is_short ? i32 : i64), 0, extent_ - 1).to(i64), std::move(weight)};
    if (options_.padding_mode == GridPadding::zeros) tap.is_inside = (pixel >= 0) & (pixel < extent_);
    return tap;
  }

  Dim extent_;
  GridSampleOptions options_;
};

// The sum over the taps of the axes from `axis` on, among the pixels whose earlier axes give `outer`.
struct GridSampler {
  [[nodiscard]] Tensor sum_from(std::size_t axis, const std::optional<Tensor>& outer) const {
    if (axis == taps.size()) return lazy::record({.op = ir::Op::gather, .ints = {2, 0}}, {pixels, *outer});
    std::optional<Tensor> total;
    for (const GridTap& tap : taps[axis]) {
      Tensor term = sum_from(axis + 1, outer ? *outer * extents[axis] + tap.position : tap.position);
      if (tap.is_inside) term = where(*tap.is_inside, term, 0);
      if (tap.weight) term = term * *tap.weight;
      total = total ? *total + term : term;
    }
    return *total;
  }

  Tensor pixels;  // [batch, channels, all of an image]
  std::vector<Dim> extents{};
  std::vector<std::vector<GridTap>> taps{};
};

}  // namespace

Tensor grid_sample(TensorRef x, const Tensor& grid, GridSampleOptions options) {
  const ir::CallSite site("grid_sample", x.line);
  const int spatial_axes = x->rank() - 2;
  if (spatial_axes != 2 && spatial_axes != 3) {
    ir::fail<ShapeError>("needs [batch, channels, height, width], with or without a depth, but got {}",
                         lazy::describe(x));
  }
  if (grid.rank() != x->rank() || grid.shape(0) != x->shape(0) || grid.shape(-1) != spatial_axes) {
    ir::fail<ShapeError>("for {}, the grid must be [{}, {}rows, columns, {}], but is {}", lazy::describe(x),
                         x->shape(0).value(), spatial_axes == 3 ? "planes, " : "", spatial_axes,
                         lazy::describe(grid));
  }
  const lazy::Meeting both{x, grid};
  const DType result = lazy::float_type(both.dtype());
  const DType dtype = lazy::working_type(result);
  const Tensor points = unsqueeze(flatten(both.convert(grid, ir::real_type(dtype)), 1, -2), 1);
  GridSampler sampler{flatten(both.convert(x, dtype), 2)};
  for (int i = 0; i < spatial_axes; ++i) {
    const Dim extent = x->shape(2 + i);
    if (extent < 1) ir::fail<ShapeError>("axis {} of {} is empty", 2 + i, lazy::describe(x));
    sampler.extents.push_back(extent);
    sampler.taps.push_back(SampledAxis(extent, options).taps(select(points, -1, spatial_axes - 1 - i)));
  }
  ir::Shape shape = lazy::type_of(grid).shape;
  shape.pop_back();
  shape.insert(shape.begin() + 1, lazy::type_of(x).shape[1]);
  return lazy::reshape_to(sampler.sum_from(0, {}), std::move(shape)).to(result);
}

}  // namespace weft

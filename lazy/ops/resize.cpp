// Resizing treats one axis after the other, and each is a `take` at positions that are computed from the two
// sizes. Nothing asks for a size's value, so all sizes share one program.
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/index.h>
#include <weft/nn.h>
#include <weft/reduce.h>

#include "lazy/ops/cubic.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

Tensor sample_nearest(const Tensor& x, int axis, const Dim& length) {
  // In f32, because where PyTorch rounds decides which pixel it picks.
  const Tensor step = lazy::materialize(x.shape(axis), f32) / length;
  return take(x, minimum((arange(length, f32) * step).to(i64), x.shape(axis) - 1), axis);
}

// Where each of `length` new pixels lies among `old` ones. Each is a quotient of whole numbers, so it is
// exact wherever it falls on a pixel.
Tensor source_coordinates(const Dim& old, const Dim& length, bool align_corners) {
  const Tensor pixel = arange(length, f64);
  if (align_corners) return pixel * (old - 1) / maximum(length - 1, Dim(1));
  return (pixel * (2 * old) + (old - length)) / (2 * length);
}

Tensor sample_filtered(const Tensor& x, int axis, const Dim& length, ResizeOptions options) {
  const bool cubic = options.mode == Interpolation::bicubic;
  const std::int64_t reach = cubic ? 2 : 1;
  const Tensor centre = source_coordinates(x.shape(axis), length, options.align_corners);
  const Tensor taps = floor(centre) + lazy::reshape_to(arange(1 - reach, 1 + reach, f64), {2 * reach, 1});
  const Tensor distance = abs(taps - centre);
  const Tensor weights =
      (cubic ? where(distance <= 1, lazy::cubic_weight(distance, true), lazy::cubic_weight(distance, false))
             : 1 - distance)
          .to(x.dtype());

  // Beyond the edge, its pixel repeats.
  const Tensor samples = take(x, clip(taps.to(i64), 0, x.shape(axis) - 1), axis);
  ir::Shape along_axis = lazy::type_of(weights).shape;
  along_axis.resize(samples.rank() - axis, 1);
  const Tensor factors = lazy::reshape_to(weights, std::move(along_axis));
  // A pixel of weight 0 must not reach the result, even if it is NaN.
  return sum(where(factors == 0, 0, samples) * factors, axis);
}

}  // namespace

Tensor resize(TensorRef x, const Dim& height, const Dim& width, ResizeOptions options) {
  const ir::CallSite site("resize", x.line);
  lazy::require_rank(x, 2);
  const int rows = x->rank() - 2;
  const int columns = rows + 1;
  const ir::Shape wanted = lazy::checked_shape({height, width});
  if ((x->shape(rows) == 0 && height != 0) || (x->shape(columns) == 0 && width != 0))
    ir::fail<ShapeError>("{} has no pixels to make {} from", lazy::describe(x), lazy::describe(wanted));

  if (options.mode == Interpolation::nearest) {
    if (options.align_corners) ir::fail<ValueError>("align_corners needs the mode bilinear or bicubic");
    return sample_nearest(sample_nearest(x, rows, height), columns, width);
  }
  const DType dtype = lazy::float_type(x->dtype());
  const Tensor tall = sample_filtered(x->to(lazy::working_type(dtype)), rows, height, options);
  return sample_filtered(tall, columns, width, options).to(dtype);
}

}  // namespace weft

#include <weft/conv.h>
#include <weft/create.h>
#include <weft/move.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "ir/convolutions.h"
#include "ir/function_ref.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/slides.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

using ir::Size;
using ir::formula::Slides;
using lazy::describe;
using lazy::guards;

// Records the ops that a formula of the graph adds. Its numbers are weak, as those of any other op are.
Tensor record_formula(const Tensor& x, const Tensor& filters,
                      FunctionRef<ir::formula::Expr(ir::formula::Expr, ir::formula::Expr)> formula) {
  ir::Builder builder(guards());
  const auto parameters = ir::formula::add_parameters(builder, {lazy::type_of(x), lazy::type_of(filters)});
  const ir::Value result = formula(parameters[0], parameters[1]).value();
  std::vector<Tensor> values{x, filters};
  values.resize(builder.graph().definitions.size());
  for (const ir::Node& node : builder.graph().nodes) {
    ir::Operation operation = node.operation;
    operation.is_weak = node.kind() == ir::OpKind::source && !ir::is_half(operation.dtype);
    lazy::Tensors operands;
    for (const ir::Value operand : node.operands) operands.push_back(values[operand.id]);
    values[node.result().id] = lazy::record(std::move(operation), operands);
  }
  return values[result.id];
}

// The operands of a convolution or a transposed one, checked while their shapes are still the user's.
class ConvOperands {
 public:
  ConvOperands(const Tensor& x, const Tensor& filters, const auto& options, bool is_transposed)
      : x_(x),
        filters_(filters),
        slides_(lazy::checked_slides(lazy::per_axis(options.stride), lazy::per_axis(options.padding),
                                     lazy::per_axis(options.dilation))),
        groups_(lazy::at_least(1, options.groups, "groups")) {
    check_shapes(is_transposed);
  }

  [[nodiscard]] Tensor convolve() && {
    for (int i = 0; i < spatial_axes(); ++i) lazy::require_fit(x_, axis(i), window(i), slides_[i]);
    for (int i = 0; i < spatial_axes(); ++i) drop_idle_taps(i);
    return in_one_type([&](const Tensor& images, const Tensor& weights) {
      if (spatial_axes() == 2)  // One op, which needs no graph to be built first.
        return lazy::record(ir::ConvLayout{{slides_[0], slides_[1]}, groups_}.operation(), {images, weights});
      return record_formula(images, weights, [&](auto left, auto right) {
        return ir::formula::convolve(left, right, slides_, groups_);
      });
    });
  }

  [[nodiscard]] Tensor convolve_transposed(const lazy::PerAxis& output_padding) const {
    ir::Shape extents;
    for (int i = 0; i < spatial_axes(); ++i) {
      const ir::Slide& slide = slides_[i];
      if (lazy::at_least(0, output_padding[i], "the output padding") >=
          std::max(slide.stride, slide.dilation)) {
        ir::fail<ValueError>("the output padding must be less than the stride or the dilation, but is {}",
                             output_padding[i]);
      }
      if (x_.shape(axis(i)) < 1) ir::fail<ShapeError>("axis {} of {} is empty", axis(i), describe(x_));
      extents.push_back((extent(i) - 1) * slide.stride + slide.span(window(i)) - 2 * slide.padding +
                        output_padding[i]);
      if (!guards().at_most(1, extents.back()))
        ir::fail<ShapeError>("a padding of {} leaves nothing of axis {} of {}", slide.padding, axis(i),
                             describe(x_));
    }
    return in_one_type([&](const Tensor& images, const Tensor& weights) {
      return record_formula(images, weights, [&](auto left, auto right) {
        return ir::formula::convolve_transposed(left, right, slides_, groups_, extents);
      });
    });
  }

 private:
  [[nodiscard]] int spatial_axes() const { return static_cast<int>(slides_.size()); }
  [[nodiscard]] int axis(int i) const { return x_.rank() - spatial_axes() + i; }
  [[nodiscard]] Size extent(int i) const { return lazy::type_of(x_).shape[axis(i)]; }
  [[nodiscard]] Size window(int i) const { return lazy::type_of(filters_).shape[2 + i]; }

  void check_shapes(bool is_transposed) const {
    lazy::require_channels(x_, spatial_axes());
    if (filters_.rank() != spatial_axes() + 2) {
      constexpr std::array names{"window", "rows, columns", "planes, rows, columns"};
      ir::fail<ShapeError>("needs filters [{} / groups, {}], but got {}",
                           is_transposed ? "in, out" : "out, in", names[spatial_axes() - 1],
                           describe(filters_));
    }
    const ir::Shape& shape = lazy::type_of(filters_).shape;
    const Size channels = extent(-1);
    const Size taken = is_transposed ? shape[0] : shape[1] * groups_;
    if (!guards().equal(channels, taken)) {
      ir::fail<ShapeError>("with groups = {}, the filters {} take {} channels, but {} has {}", groups_,
                           describe(filters_), taken.value(), describe(x_), channels.value());
    }
    if (!guards().equal(ir::floor_mod(shape[0], groups_), 0)) {
      ir::fail<ShapeError>("the {} filters of {} do not divide into {} groups", shape[0].value(),
                           describe(filters_), groups_);
    }
    for (int i = 0; i < spatial_axes(); ++i) {
      if (!guards().at_most(1, window(i)))
        ir::fail<ShapeError>("the filters {} have an empty window", describe(filters_));
    }
  }

  void drop_idle_taps(int i) {
    if (slides_[i].padding <= lazy::widest_kept_margin) return;  // Tiles skip it.
    const lazy::Taps taps = lazy::taps_inside(extent(i), window(i), slides_[i]);
    if (taps.count == window(i)) return;
    filters_ = lazy::narrow(filters_, 2 + i, taps.first, taps.count);
    const Size even = ir::min(taps.before, taps.after);
    const std::int64_t padding = slides_[i].padding = even.is_constant() ? even.constant() : 0;
    x_ = lazy::with_margins(x_, axis(i), taps.before - padding, taps.after - padding, zeros({}, x_.dtype()));
  }

  // `apply` takes both operands in one type, and with a batch.
  [[nodiscard]] Tensor in_one_type(FunctionRef<Tensor(const Tensor&, const Tensor&)> apply) const {
    const lazy::Meeting both{x_, filters_};
    const DType dtype = both.dtype();
    const bool batched = x_.rank() == spatial_axes() + 2;
    const Tensor images = both.operand(batched ? x_ : unsqueeze(x_, 0), dtype);
    const Tensor result = apply(images, both.operand(filters_, dtype)).to(dtype);
    return batched ? result : squeeze(result, 0);
  }

  Tensor x_;
  Tensor filters_;
  Slides slides_;
  std::int64_t groups_;
};

}  // namespace

Tensor conv1d(TensorRef x, const Tensor& filters, Conv1dOptions options) {
  const ir::CallSite site("conv1d", x.line);
  return ConvOperands(x, filters, options, false).convolve();
}

Tensor conv2d(TensorRef x, const Tensor& filters, Conv2dOptions options) {
  const ir::CallSite site("conv2d", x.line);
  return ConvOperands(x, filters, options, false).convolve();
}

Tensor conv3d(TensorRef x, const Tensor& filters, Conv3dOptions options) {
  const ir::CallSite site("conv3d", x.line);
  return ConvOperands(x, filters, options, false).convolve();
}

Tensor conv_transpose1d(TensorRef x, const Tensor& filters, ConvTransposeOptions<int> options) {
  const ir::CallSite site("conv_transpose1d", x.line);
  return ConvOperands(x, filters, options, true).convolve_transposed(lazy::per_axis(options.output_padding));
}

Tensor conv_transpose2d(TensorRef x, const Tensor& filters, ConvTransposeOptions<Pair> options) {
  const ir::CallSite site("conv_transpose2d", x.line);
  return ConvOperands(x, filters, options, true).convolve_transposed(lazy::per_axis(options.output_padding));
}

Tensor conv_transpose3d(TensorRef x, const Tensor& filters, ConvTransposeOptions<Triple> options) {
  const ir::CallSite site("conv_transpose3d", x.line);
  return ConvOperands(x, filters, options, true).convolve_transposed(lazy::per_axis(options.output_padding));
}

}  // namespace weft

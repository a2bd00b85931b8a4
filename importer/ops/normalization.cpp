#include <weft/weft.h>

#include <algorithm>

#include "importer/ops/helpers.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

double epsilon_of(const Call& c) { return c.real("epsilon", 1e-5f); }

// Over the axes from `first` on.
Tensor standardized(const Tensor& x, int first, double epsilon) {
  Dims shape;
  for (int axis = first; axis < x.rank(); ++axis) shape.push_back(x.shape(axis));
  return layer_norm(x, ones(shape, x.dtype()), zeros(shape, x.dtype()), epsilon);
}

// Inputs 1 and 2 applied along axis 1.
Tensor scaled_and_shifted(const Tensor& y, const Call& c) {
  return (y * along_axis(c[1], 1, y.rank()) + along_axis(c[2], 1, y.rank())).to(c[0].dtype());
}

Tensors batch_normalization(const Call& c) {
  if (!c.flag("spatial", true)) unsupported("statistics for each element");
  const Tensor x = widened(c[0]);
  const int channel_axis = std::min(x.rank() - 1, 1);
  const auto by_channel = [&](const Tensor& v) {
    return along_axis(v, channel_axis, x.rank()).to(x.dtype());
  };
  if (!c.flag("training_mode")) {
    if (c.outputs() > 1) unsupported("statistics as outputs without training_mode");
    const Tensor gain = c[1] * rsqrt(widened(c[4]) + epsilon_of(c));
    // The difference of two halves cannot overflow.
    return {((x * 0.5 - by_channel(c[3]) * 0.5) * by_channel(gain * 2) + by_channel(c[2])).to(c[0].dtype())};
  }
  std::vector<int> axes = axes_between(0, x.rank());
  std::erase(axes, channel_axis);
  const Tensor y = moveaxis(standardized(moveaxis(x, channel_axis, 0), 1, epsilon_of(c)), 0, channel_axis);
  const double momentum = c.real("momentum", 0.9f);
  const auto running = [&](const Tensor& old, const Tensor& now) {
    return (old * momentum + now * (1 - momentum)).to(old.dtype());
  };
  return {(y * by_channel(c[1]) + by_channel(c[2])).to(c[0].dtype()), running(c[3], mean(x, axes)),
          running(c[4], var(x, axes))};
}

Tensor instance_normalization(const Call& c) {
  return scaled_and_shifted(standardized(widened(c[0]), 2, epsilon_of(c)), c);
}

Tensor group_normalization(const Call& c) {
  const int groups = c.count("num_groups");
  const Shape grouped{c[0].shape(0), groups, c[0].shape(1) / groups * product_of_axes(c[0], 2, c[0].rank())};
  const Tensor y = standardized(reshape(widened(c[0]), grouped), 2, epsilon_of(c));
  // Before opset 21 the scale and the bias are for each group, and not for each channel.
  return reshape(scaled_and_shifted(c.opset() < 21 ? y : reshape(y, c[0].shape()), c), c[0].shape());
}

// The last axes, over which a layer is normalised.
struct Layer {
  std::vector<int> axes;
  Dims shape;

  explicit Layer(const Call& c) : axes(axes_between(c.axis(c[0].rank(), -1), c[0].rank())) {
    for (const int axis : axes) shape.push_back(c[0].shape(axis));
  }

  // Whether weft's own norms can take it as their gain or bias. ONNX lets those vary along the other axes
  // too.
  [[nodiscard]] bool spans(const Tensor& parameter) const { return parameter.rank() <= std::ssize(axes); }
};

Tensors layer_normalization(const Call& c) {
  const Layer layer(c);
  const Tensor x = widened(c[0]);
  const Tensor bias = c.input_or(2, zeros({}, c[0].dtype()));
  const Tensor y =
      layer.spans(c[1]) && layer.spans(bias)
          ? layer_norm(c[0], broadcast_to(c[1], layer.shape), broadcast_to(bias, layer.shape), epsilon_of(c))
          : standardized(x, layer.axes.front(), epsilon_of(c)) * c[1] + bias;
  const DType stash = c.dtype("stash_type", f32);
  return {y.to(c[0].dtype()), mean(x, layer.axes, keepdims).to(stash),
          rsqrt(var(x.to(f64), layer.axes, keepdims) + epsilon_of(c)).to(stash)};
}

Tensor rms_normalization(const Call& c) {
  const Layer layer(c);
  const Tensor y = layer.spans(c[1]) ? rms_norm(c[0], broadcast_to(c[1], layer.shape), epsilon_of(c))
                                     : rms_norm(widened(c[0]), ones(layer.shape), epsilon_of(c)) * c[1];
  return y.to(c[1].dtype());
}

Tensor unit_norm(const Call& c) {
  const auto [unit, scaled] = p_norm(c[0], c.count("p", 2), c.integer("axis", -1));
  return (c[0] / unit / where(scaled == 0, 1, scaled)).to(c[0].dtype());
}

Tensor mean_variance_normalization(const Call& c) {
  const Axes axes = c.has_attribute("axes") ? c.list<Integers>("axes") : Integers{0, 2, 3};
  const Tensor x = widened(c[0]);
  // The difference of two halves cannot overflow.
  return ((x * 0.5 - mean(x, axes, keepdims) * 0.5) / (stddev(x, axes, keepdims) + 1e-9) * 2)
      .to(c[0].dtype());
}

// The mean over neighbouring channels is a pooling of images whose rows are the channels.
Tensor local_response_normalization(const Call& c) {
  const Tensor x = widened(c[0]);
  const int size = c.count("size");
  const Tensor rows = reshape(square(x.to(f64)), {x.shape(0), x.shape(1), product_of_axes(x, 2, x.rank())});
  const Tensor nearby = avg_pool2d(pad(rows, 1, (size - 1) / 2, size / 2), {size, 1}, {.stride = 1});
  const Tensor base = c.real("bias", 1) + c.real("alpha", 1e-4f) * reshape(nearby, x.shape());
  // The squares need the range of f64, but their root does not.
  const Tensor root = sqrt(base).to(x.dtype());
  return (x / root * pow(root, 1 - 2 * c.real("beta", 0.75))).to(c[0].dtype());
}

}  // namespace

Rows normalization_rows() {
  return {
      {"BatchNormalization", batch_normalization, "epsilon momentum spatial training_mode"},
      {"GroupNormalization", group_normalization, "epsilon num_groups stash_type"},
      {"InstanceNormalization", instance_normalization, "epsilon"},
      {"LayerNormalization", layer_normalization, "axis epsilon stash_type"},
      {"LpNormalization", unit_norm, "axis p"},
      {"LRN", local_response_normalization, "alpha beta bias size"},
      {"MeanVarianceNormalization", mean_variance_normalization, "axes"},
      {"RMSNormalization", rms_normalization, "axis epsilon stash_type"},
  };
}

}  // namespace weft::importer

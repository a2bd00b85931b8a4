// Coordinates are computed in f64, and each axis is sampled in turn.
#include <weft/weft.h>

#include <algorithm>
#include <cmath>

#include "importer/fold.h"
#include "importer/ops/helpers.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

Tensor triangle_filter(const Tensor& distance) { return maximum(1 - abs(distance), 0); }

Tensor cubic_filter(const Tensor& distance, double a) {
  const Tensor d = abs(distance);
  return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, where(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0));
}

// How one axis is resized.
struct Stretch {
  int axis;
  Dim from;
  Dim to;
  std::optional<double> scale{};  // Unless it is the ratio of the two.
  double crop_start = 0;
  double crop_end = 1;

  // A ratio keeps a coordinate exact where it is whole, or half way. A scale does so only in f32, its own
  // type.
  [[nodiscard]] Tensor unscaled(const Tensor& x) const {
    return scale ? (x.to(f32) / *scale).to(f64) : x * from / to;
  }
  // The length of the result before it is rounded.
  [[nodiscard]] Tensor exact_length() const { return scale ? tensor(from, f64) * *scale : tensor(to, f64); }
  [[nodiscard]] double ratio() const {
    return scale ? *scale : static_cast<double>(to.value()) / static_cast<double>(from.value());
  }
};

// A scale with few binary places keeps the size an expression. Others multiply in f32, as ONNX Runtime does.
Dim scaled_size(const Dim& size, double scale) {
  constexpr int denominator = 64;
  if (!(scale > 0 && scale < 1 << 20)) ir::fail<ValueError>("a scale cannot be {}", scale);
  if (const double numerator = scale * denominator; numerator == std::floor(numerator))
    return size * static_cast<std::int64_t>(numerator) / denominator;
  return fold_to_sizes(floor(tensor(size, f32) * scale)).front();
}

void keep_aspect_ratio(std::vector<Stretch>& stretches, bool is_upper_bound) {
  const auto [smallest, largest] = std::ranges::minmax(stretches, {}, &Stretch::ratio);
  const double scale = (is_upper_bound ? smallest : largest).ratio();
  for (Stretch& stretch : stretches) {
    stretch.scale = scale;
    stretch.to = fold_to_sizes(stretch.exact_length() + 0.5).front();
  }
}

std::vector<Stretch> stretches_of(const Call& c, bool crops) {
  const std::vector<int> axes = from_front(c.constants("axes", 4), c[0].rank());
  const Dims sizes = c.has(3) ? c.sizes(3) : Dims();
  const Reals scales = sizes.empty() ? fold_to_numbers(c[2]) : Reals();
  const Reals crop = crops ? fold_to_numbers(c[1]) : Reals(2 * axes.size());
  if (axes.empty() || sizes.size() + scales.size() != axes.size() || crop.size() != 2 * axes.size())
    malformed("its scales, sizes or roi do not match its {} axes", axes.size());
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim from = c[0].shape(axes[i]);
    stretches.push_back(sizes.empty() ? Stretch{axes[i], from, scaled_size(from, scales[i]), scales[i]}
                                      : Stretch{axes[i], from, sizes[i]});
    if (crops)
      std::tie(stretches.back().crop_start, stretches.back().crop_end) =
          std::pair{crop[i], crop[axes.size() + i]};
  }
  const std::string_view policy =
      c.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (!sizes.empty() && policy != "stretch") keep_aspect_ratio(stretches, policy == "not_larger");
  return stretches;
}

// ONNX's own tests put the last corner at the length before rounding, and ONNX Runtime at the one after.
void require_whole_length(const Stretch& s, std::string_view mode) {
  if (!s.scale || (s.to == scaled_size(s.from, *s.scale) && s.to == -scaled_size(-s.from, *s.scale))) return;
  ir::fail<ShapeError>("weft does not support {} with a scale that gives no whole length: give sizes instead",
                       mode);
}

// For each position of the result, where it lies in the input.
Tensor source_coordinates(const Stretch& s, std::string_view mode) {
  const Tensor position = arange(s.to, f64);
  const Tensor length = tensor(s.to, f64);
  if (mode == "asymmetric") return s.unscaled(position);
  if (mode == "align_corners" || mode == "tf_crop_and_resize") {
    require_whole_length(s, mode);
    const Tensor last = tensor(s.from - 1, f64);
    const Tensor single = mode == "align_corners" ? zeros({}, f64) : last / 2;
    return s.crop_start * last +
           (s.crop_end - s.crop_start) * where(length == 1, single, position * last / (length - 1));
  }
  const Tensor centers = s.unscaled(position + 0.5) - 0.5;
  if (mode == "half_pixel_symmetric") return centers + (1 - s.to / s.exact_length()) * s.from / 2;
  return mode == "pytorch_half_pixel" ? where(length > 1, centers, 0) : centers;
}

Tensor nearest_position(const Call& c, const Tensor& x) {
  const std::string_view mode =
      c.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (mode.starts_with("round")) return mode.ends_with("floor") ? ceil(x - 0.5) : floor(x + 0.5);
  return mode == "floor" ? floor(x) : ceil(x);
}

Tensor at_clamped(const Tensor& x, const Stretch& s, const Tensor& position) {
  return take(x, clip(position.to(i64), 0, s.from - 1), s.axis);
}

// With antialiasing, the filter widens as the axis shrinks.
Tensor interpolate(const Call& c, const Tensor& x, const Stretch& s, const Tensor& source, bool is_cubic) {
  constexpr double most_taps = 4096;
  const double sharpness = c.flag("antialias") ? std::min(s.ratio(), 1.) : 1;
  const double reach = std::ceil((is_cubic ? 2 : 1) / sharpness);
  if (!(2 * reach <= most_taps))
    unsupported(fmt::format("antialiasing over more than {} elements", most_taps));
  Tensors positions;
  Tensors weights;
  for (int tap = 1 - static_cast<int>(reach); tap <= reach; ++tap) {
    const Tensor& position = positions.emplace_back(floor(source) + tap);
    const Tensor distance = (position - source) * sharpness;
    const Tensor weight =
        is_cubic ? cubic_filter(distance, c.real("cubic_coeff_a", -0.75)) : triangle_filter(distance);
    weights.push_back(c.flag("exclude_outside") ? where((position >= 0) & (position < s.from), weight, 0)
                                                : weight);
  }
  const Tensor total_weight = sum(stack(weights), 0);
  Tensor y = zeros({}, x.dtype());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const Tensor weight = along_axis(weights[i] / total_weight, s.axis, x.rank()).to(x.dtype());
    // An element of weight 0 must not reach the result, even if it is NaN.
    y += where(weight == 0, 0, at_clamped(x, s, positions[i])) * weight;
  }
  return y;
}

Tensor resize_axes(const Call& c) {
  const std::string_view filter = c.choice("mode", {"nearest", "linear", "cubic"});
  const std::string_view mode =
      c.choice("coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                                  "align_corners", "asymmetric", "tf_crop_and_resize"});
  const bool crops = mode == "tf_crop_and_resize";
  const bool rounds = filter != "nearest" && ir::is_integral(c[0].dtype());
  Tensor x = rounds ? c[0].to(f32) : widened(c[0]);
  Tensor is_outside = zeros({}, bool_);
  for (const Stretch& s : stretches_of(c, crops)) {
    if (always_equal(s.from, s.to) && s.scale.value_or(1) == 1 && s.crop_start == 0 && s.crop_end == 1)
      continue;
    const Tensor source = source_coordinates(s, mode);
    x = filter == "nearest" ? at_clamped(x, s, nearest_position(c, source))
                            : interpolate(c, x, s, source, filter == "cubic");
    is_outside |= along_axis((source < 0) | (source > s.from - 1), s.axis, x.rank());
  }
  if (crops) x = where(is_outside, full({}, c.real("extrapolation_value", 0), x.dtype()), x);
  return (rounds ? round(x) : x).to(c[0].dtype());
}

}  // namespace

Rows resize_rows() {
  return {{"Resize", resize_axes,
           "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
           "keep_aspect_ratio_policy mode nearest_mode",
           11}};
}

}  // namespace weft::importer

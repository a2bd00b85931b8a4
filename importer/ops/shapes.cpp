#include <weft/weft.h>

#include <algorithm>
#include <limits>

#include "importer/fold.h"
#include "importer/ops/helpers.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

Tensor shape_of(const Call& c) {
  const int rank = c[0].rank();
  const auto bound = [&](int axis) { return std::clamp(axis < 0 ? axis + rank : axis, 0, rank); };
  Tensors sizes;
  for (const int axis : axes_between(bound(c.integer("start", 0)), bound(c.integer("end", rank))))
    sizes.push_back(full({1}, c[0].shape(axis), i64));
  return sizes.empty() ? zeros({0}, i64) : concatenate(sizes);
}

// Where 0 would copy the same size anyway, it needs no guard against 0.
Tensor reshape_or_copy_sizes(const Call& c) {
  Dims shape = c.sizes(1);
  for (int axis = 0; axis < std::ssize(shape) && !c.flag("allowzero"); ++axis) {
    const bool is_copy = axis < c[0].rank() && always_equal(shape[axis], c[0].shape(axis));
    if (!is_copy && shape[axis] == 0) shape[axis] = c[0].shape(axis);
  }
  return reshape(c[0], shape);
}

Tensor flatten_to_matrix(const Call& c) {
  const int rank = c[0].rank();
  const int axis = c.integer("axis", 1) == rank ? rank : c.axis(rank, 1);
  return reshape(c[0], {product_of_axes(c[0], 0, axis), product_of_axes(c[0], axis, rank)});
}

Tensor remove_axes(const Call& c) {
  const std::optional<Integers> axes = c.constants("axes", 1);
  return axes ? squeeze(c[0], *axes) : squeeze(c[0]);
}

Tensor insert_axes(const Call& c) {
  const std::optional<Integers> given = c.constants("axes", 1);
  if (!given) malformed("it has no axes");
  std::vector<int> axes = from_front(given, c[0].rank() + static_cast<int>(given->size()));
  std::ranges::sort(axes);
  Dims shape = dims_of(c[0]);
  for (const int axis : axes) shape.emplace(shape.begin() + axis, 1);
  return reshape(c[0], shape);
}

// The two shapes broadcast against each other.
Tensor expand(const Call& c) {
  return broadcast_to(c[0], (zeros_like(c[0], bool_) | zeros(c.sizes(1), bool_)).shape());
}

Tensor permute(const Call& c) {
  return c.has_attribute("perm") ? transpose(c[0], c.list<Integers>("perm")) : transpose(c[0]);
}

Tensors split_into_outputs(const Call& c) {
  const int axis = c.axis(c[0].rank(), 0);
  if (const std::optional<Dims> sizes = c.sizes("split", 1)) return split_sizes(c[0], *sizes, axis);
  const auto parts = static_cast<int>(c.outputs());
  if (!c.has_attribute("num_outputs")) return split(c[0], parts, axis);
  if (c.count("num_outputs") != parts) malformed("num_outputs is not the number of its outputs");
  Dims sizes(parts, (c[0].shape(axis) + parts - 1) / parts);
  sizes.back() = c[0].shape(axis) - sizes.front() * (parts - 1);
  return split_sizes(c[0], sizes, axis);
}

Tensor slice_axis(const Tensor& x, int axis, const Dim& start, const Dim& end, std::int64_t step) {
  constexpr std::int64_t longest_step = std::numeric_limits<int>::max();
  const Dim extent = x.shape(axis);
  // Exporters write "to the end" as the largest integer. Left out, it keeps the length a plain expression.
  const bool is_open = end.is_static() && (step > 0 ? end >= beyond_any_size : end <= -beyond_any_size);
  // Guarding that a symbolic end lies inside likewise keeps a min() out of every later shape.
  if (step == 1 && !end.is_static() && start >= 0 && start <= end && end <= extent)
    return split_sizes(x, {start, end - start, extent - end}, axis)[1];
  // Going backward from before the axis, ONNX takes the first element, and Python none.
  const bool is_far_before = start.is_static() && start <= -beyond_any_size;
  const Dim first = is_far_before || (step < 0 && start < -1 && start < -extent) ? 0 : start;
  return slice(x, axis, first, is_open ? std::nullopt : std::optional(end),
               static_cast<int>(std::clamp(step, -longest_step, longest_step)));
}

// The axes that a Slice names, and its step along each.
std::pair<std::vector<int>, Integers> axes_and_steps(const Call& c, std::size_t count) {
  const std::optional<Integers> named = c.constants("axes", 3);
  std::vector<int> axes = from_front(named, c[0].rank());
  if (!named && count < axes.size()) axes.resize(count);
  const Integers steps = c.constants("steps", 4).value_or(Integers(count, 1));
  if (axes.size() != count || steps.size() != count) malformed("its starts, axes and steps differ in number");
  return {axes, steps};
}

// Such as x[t : t + 2] at the step t. ONNX would shorten a window that leaves the axis, and here it is an
// IndexError.
Tensor slide_window(const Call& c, const Dims& lengths) {
  const auto [axes, steps] = axes_and_steps(c, lengths.size());
  Tensor x = c[0];
  for (int i = 0; i < std::ssize(axes); ++i) {
    if (steps[i] <= 0) unsupported("a backward Slice that moves with a loop");
    const Tensor start = c.with_rank(1, 1)[i].to(i64);
    const Tensor first = where(c.with_rank(2, 1)[i] < 0, start + x.shape(axes[i]), start);
    x = slice_axis(dynamic_slice(x, axes[i], first, lengths[i]), axes[i], 0, beyond_any_size, steps[i]);
  }
  return x;
}

Tensor slice_axes(const Call& c) {
  if (c.is_in_loop() && c.has(1) && !is_foldable(c[1])) {
    if (const std::optional<Dims> lengths = fold_if_steady(c[2] - c[1])) return slide_window(c, *lengths);
  }
  const std::optional<Dims> starts = c.sizes("starts", 1);
  const std::optional<Dims> ends = c.sizes("ends", 2);
  if (!starts || !ends || starts->size() != ends->size()) malformed("it lacks starts or ends");
  const auto [axes, steps] = axes_and_steps(c, starts->size());
  Tensor x = c[0];
  for (std::size_t i = 0; i < axes.size(); ++i)
    x = slice_axis(x, axes[i], (*starts)[i], (*ends)[i], steps[i]);
  return x;
}

Tensor pad_with_own_elements(Tensor x, int axis, const Dim& before, const Dim& after, std::string_view mode) {
  x = pad_or_crop(x, axis, minimum(before, 0), minimum(after, 0));
  if (always_equal(maximum(before, 0) + maximum(after, 0), 0)) return x;
  const Dim extent = x.shape(axis);
  const Tensor position = arange(-maximum(before, 0), extent + maximum(after, 0));
  if (mode == "edge") return take(x, clip(position, 0, extent - 1), axis);
  if (mode == "wrap") return take(x, remainder(position, extent), axis);
  const Dim period = maximum(2 * extent - 2, 1);
  const Tensor phase = remainder(position, period);
  return take(x, minimum(phase, period - phase), axis);
}

Tensor pad_axes(const Call& c) {
  const std::vector<int> axes = from_front(c.constants("axes", 3), c[0].rank());
  const Dims pads = c.sizes("pads", 1).value_or(Dims());
  if (pads.size() != 2 * axes.size()) malformed("it has {} pads for {} axes", pads.size(), axes.size());
  const std::string_view mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Tensor value = c.has(2) ? c.scalar(2) : tensor(c.real("value", 0));
  Tensor x = c[0];
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim& after = pads[axes.size() + i];
    x = mode == "constant" ? pad_or_crop(x, axes[i], pads[i], after, value)
                           : pad_with_own_elements(x, axes[i], pads[i], after, mode);
  }
  return x;
}

Tensor center_crop_or_pad(const Call& c) {
  const std::vector<int> axes = from_front(c.constants("axes", 2), c[0].rank());
  const Dims shape = c.sizes(1);
  if (shape.size() != axes.size()) malformed("it has {} sizes for {} axes", shape.size(), axes.size());
  Tensor x = c[0];
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = shape[i] - x.shape(axes[i]);
    const Dim before = growth >= 0 ? growth / 2 : -(-growth / 2);
    x = pad_or_crop(x, axes[i], before, growth - before);
  }
  return x;
}

Tensor depth_to_space(const Call& c) {
  const Shape in = c.with_rank(0, 4).shape();
  const Dim block = c.count("blocksize");
  const Dim depth = in[1] / (block * block);
  const Tensor blocks =
      c.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(c[0], {in[0], block, block, depth, in[2], in[3]}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(c[0], {in[0], depth, block, block, in[2], in[3]}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {in[0], depth, in[2] * block, in[3] * block});
}

Tensor space_to_depth(const Call& c) {
  const Shape in = c.with_rank(0, 4).shape();
  const Dim block = c.count("blocksize");
  const Tensor blocks = reshape(c[0], {in[0], in[1], in[2] / block, block, in[3] / block, block});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                 {in[0], in[1] * block * block, in[2] / block, in[3] / block});
}

}  // namespace

Rows shape_rows() {
  return {
      {"CenterCropPad", center_crop_or_pad, "axes"},
      {"Concat", [](const Call& c) { return concatenate(c.inputs(), c.integer("axis")); }, "axis"},
      {"DepthToSpace", depth_to_space, "blocksize mode"},
      {"Expand", expand},
      {"Flatten", flatten_to_matrix, "axis"},
      {"Pad", pad_axes, "mode pads value"},
      {"Reshape", reshape_or_copy_sizes, "allowzero"},
      {"Shape", shape_of, "start end"},
      {"Size", [](const Call& c) { return tensor(c[0].size()); }},
      {"Slice", slice_axes, "starts ends axes"},
      {"SpaceToDepth", space_to_depth, "blocksize"},
      {"Split", split_into_outputs, "axis num_outputs split"},
      {"Squeeze", remove_axes, "axes"},
      {"Tile", [](const Call& c) { return tile(c[0], c.sizes(1)); }},
      {"Transpose", permute, "perm"},
      {"Unsqueeze", insert_axes, "axes"},
  };
}

}  // namespace weft::importer

#include "importer/ops/products.h"

#include <weft/weft.h>

#include "importer/ops/helpers.h"
#include "importer/ops/table.h"
#include "importer/ops/windows.h"

namespace weft::importer {
namespace {

Tensor general_product(const Call& c) {
  const auto factor = [&](std::size_t position, std::string_view flag) {
    const Tensor x = widened(c.with_rank(position, 2));
    return c.flag(flag) ? transpose(x) : x;
  };
  const auto scaled = [&](const Tensor& x, std::string_view name) {
    return c.real(name, 1) == 1 ? x : x * c.real(name);
  };
  const Tensor y = scaled(matmul(factor(0, "transA"), factor(1, "transB")), "alpha");
  return (c.has(2) && c.real("beta", 1) != 0 ? y + scaled(widened(c[2]), "beta") : y).to(c[0].dtype());
}

Tensor convolve_sliding(Tensor x, const Tensor& filters, Slides slides, int groups);

// weft convolves along two axes at most. For each element of the window along a further one, that axis joins
// the batch.
Tensor convolve_by_layers(Tensor x, const Tensor& filters, const Slides& slides, int groups) {
  x = pad_for(x, {slides.front()}, 0);
  Tensor total;
  for (std::int64_t offset = 0; offset < std::max<std::int64_t>(slides.front().window.value(), 1); ++offset) {
    const Tensor layers = swapaxes(window_elements(x, 2, slides.front(), offset), 1, 2);
    const Tensor y = convolve_sliding(flatten(layers, 0, 1), select(filters, 2, offset),
                                      {slides.begin() + 1, slides.end()}, groups);
    Dims shape = dims_of(y);
    shape.front() = layers.shape(1);
    shape.insert(shape.begin(), layers.shape(0));
    total = offset == 0 ? reshape(y, shape) : total + reshape(y, shape);
  }
  return swapaxes(total, 1, 2);
}

Tensor convolve_sliding(Tensor x, const Tensor& filters, Slides slides, int groups) {
  if (slides.size() > 2) return convolve_by_layers(x, filters, slides, groups);
  std::vector<int> padding;
  for (Slide& slide : slides) {
    const bool is_plain = slide.is_symmetric() && slide.before >= 0 && slide.before < slide.span();
    padding.push_back(is_plain ? static_cast<int>(slide.before.value()) : 0);
    if (is_plain) slide.before = slide.after = 0;
  }
  x = pad_for(x, slides, 0);
  const Slide& first = slides.front();
  if (slides.size() == 1) return conv1d(x, filters, {first.stride, padding[0], first.dilation, groups});
  return conv2d(x, filters,
                {{first.stride, slides[1].stride},
                 {padding[0], padding[1]},
                 {first.dilation, slides[1].dilation},
                 groups});
}

Tensor with_bias(const Tensor& y, const Call& c) { return c.has(2) ? y + along_axis(c[2], 1, y.rank()) : y; }

// `x` with `stride - 1` zeros after each element.
Tensor spread(const Tensor& x, int axis, int stride) {
  return stride == 1 ? x : flatten(pad(unsqueeze(x, axis + 1), axis + 1, 0, stride - 1), axis, axis + 1);
}

// From [in, out / groups, window...] to [out, in / groups, reversed window...].
Tensor transposed_filters(const Tensor& filters, int groups) {
  Dims shape = dims_of(filters);
  shape.front() /= groups;
  shape.emplace(shape.begin(), groups);
  return flip(flatten(swapaxes(reshape(filters, shape), 1, 2), 0, 1), axes_between(2, filters.rank()));
}

// A plain convolution of the input, spread out with zeros.
Tensor convolve_transposed(const Call& c) {
  Tensor x = c[0];
  Slides slides = explicit_slides(c, spatial_sizes(c.with_rank(1, x.rank())));
  const std::vector<int> extra = c.integers("output_padding", slides.size(), 0, 0);
  const auto wanted = c.list<Integers>("output_shape");
  if (!wanted.empty() && wanted.size() < slides.size()) malformed("its output_shape is too short");
  const std::string_view mode = padding_mode(c);
  for (int i = 0; i < std::ssize(slides); ++i) {
    Slide& slide = slides[i];
    const Dim extent = x.shape(2 + i);
    const Dim unpadded = (extent - 1) * slide.stride + slide.span() + extra[i];
    if (!wanted.empty() || mode.starts_with("SAME")) {
      const Dim excess =
          unpadded - (wanted.empty() ? extent * slide.stride : wanted[wanted.size() - slides.size() + i]);
      slide.pad_evenly(maximum(excess, 0), mode == "SAME_UPPER");
      slide.after += minimum(excess, 0);
    }
    x = spread(x, 2 + i, slide.stride);
    slide = {slide.window, 1, slide.dilation, slide.span() - 1 - slide.before,
             slide.span() - slide.stride - slide.after + extra[i]};
  }
  const int groups = c.count("group", 1);
  return with_bias(convolve_sliding(x, transposed_filters(c[1], groups), slides, groups), c);
}

}  // namespace

Tensor convolve(const Call& c, const Tensor& x, const Tensor& filters) {
  return convolve_sliding(x, filters, slides_over(x, c, spatial_sizes(filters)), c.count("group", 1));
}

Rows product_rows() {
  return {
      {"Conv", [](const Call& c) { return with_bias(convolve(c, c[0], c[1]), c); }, convolution_attributes},
      {"ConvTranspose", convolve_transposed,
       fmt::format("{} output_padding output_shape", convolution_attributes)},
      {"Det", det},
      {"Einsum", [](const Call& c) { return einsum(c.text("equation"), c.inputs()); }, "equation"},
      {"Gemm", general_product, "alpha beta transA transB"},
      {"MatMul", [](const Call& c) { return matmul(c[0], c[1]); }},
  };
}

}  // namespace weft::importer

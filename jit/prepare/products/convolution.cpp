#include "jit/prepare/products/convolution.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/expr.h"
#include "ir/index.h"
#include "jit/prepare/map_builder.h"
#include "jit/target/partition.h"

namespace weft::jit {
namespace {

using ir::formula::Expr;

// A tile's lanes run over channels. This many pairs of an input and an output channel fill a register.
constexpr double least_channel_pairs = 8;
// So few filters leave most of a register empty, while a sum over windows fills it with pixels. That wins as
// long as the sum is short enough to stay in f32.
constexpr double most_summed_filters = 3;
constexpr std::int64_t most_summed_taps = 32;
// Fewer multiplies than this do not repay the launches that copy the operands.
constexpr double least_tiled_conv_multiplies = 16 << 10;
// A tile can skip the padding if it stops after each tap of the window. With fewer channels in a tap, the
// stops cost more than a padded copy of the images does.
constexpr double least_skipping_channels = 128;
// Each register across a tile takes six for sums and one for weights, and leaves one for a pixel.
constexpr int registers_for_each_across = 8;
constexpr std::int64_t tile_pixels = 6;
// A block of the taps repays its partial sums, and its operands stay in L2.
constexpr std::int64_t fewest_taps_in_block = 512;
constexpr std::int64_t most_taps_in_block = 4096;

// The share of the lanes that `count` filters fill.
double filled_share(const ir::Size& count, std::int64_t lanes) {
  const double registers = ir::nominal(count) / static_cast<double>(lanes);
  return registers / std::ceil(registers);
}

// The zeros before and after an axis of the images.
struct Margins {
  std::int64_t before;
  std::int64_t after;
};

// Drops the taps along the height or the width that only ever meet the padding, as on an image that is
// smaller than the window. Returns the padding that is left.
Margins trim_filters(ir::Builder& builder, Convolution& conv, int i) {
  const ir::Slide& slide = conv.layout.slides[i];
  const ir::Size extent = builder.type(conv.images).shape[2 + i];
  const ir::Size window = builder.type(conv.filters).shape[2 + i];
  if (!extent.is_constant() || !window.is_constant()) return {slide.padding, slide.padding};
  const auto idle_taps = [&](const ir::Size& distance, std::int64_t most) {
    return std::clamp<std::int64_t>(ceil_div(distance, slide.dilation).constant(), 0,
                                    std::min(most, slide.padding / slide.dilation));
  };
  const std::int64_t taps = window.constant();
  const std::int64_t first =
      idle_taps(slide.padding - (slide.count(extent, window) - 1) * slide.stride, taps - 1);
  const std::int64_t last = idle_taps(slide.span(window) - slide.padding - extent, taps - 1 - first);
  if (first + last > 0) {
    conv.filters = builder.apply(ir::make_slice(2 + i, first, taps - first - last), {conv.filters});
  }
  return {slide.padding - first * slide.dilation, slide.padding - last * slide.dilation};
}

// The sum of `tiled` over blocks of about so many taps. Those are rows of the window, or a part of one, and
// so lie together in each panel.
ir::Value in_blocks_of_taps(ir::Builder& builder, const ir::Operation& tiled, ir::Value images,
                            ir::Value filters, std::int64_t taps) {
  const ir::Shape window = builder.type(filters).shape;
  const auto fitting = [&](const ir::Size& each) {
    return std::max<std::int64_t>(std::llround(static_cast<double>(taps) / ir::nominal(each)), 1);
  };
  MapBuilder map(builder);
  const std::int64_t rows = fitting(window[3] * window[4]);
  ir::Values parts{map.import(images), map.import(filters)};
  for (int i = 0; i < (rows == 1 ? 2 : 1); ++i) {
    const Part own =
        map.cut_terms(window[2 + i], i == 0 ? rows : ir::even_share(window[3], fitting(window[4])));
    const std::int64_t dilation = ir::ConvLayout::of(tiled).slides[i].dilation;
    const Part reached{own.start * dilation,
                       builder.type(images).shape[1 + i] - (window[2 + i] - own.length) * dilation};
    parts = {slice_by(map.body, parts[0], {{1 + i, 0}}, {&reached, 1}),
             slice_by(map.body, parts[1], {{2 + i, 0}}, {&own, 1})};
  }
  const ir::Value partial = map.body.apply(tiled, parts);
  return std::move(map).finish_sum(partial);
}

}  // namespace

ir::Value expand_conv(ir::Builder& builder, const Convolution& conv) {
  const ir::ConvLayout& layout = conv.layout;
  Expr images(builder, conv.images);
  for (const int i : {0, 1}) images = pad(images, 2 + i, layout.slides[i].padding, layout.slides[i].padding);
  const ir::Shape padded = images.shape();
  const ir::Shape filter = builder.type(conv.filters).shape;

  // The axes of the product are [batch, group, out, in, down, row, across, column].
  Expr windows = reshape(images, {padded[0], layout.groups, 1, filter[1], padded[2], padded[3]});
  for (const int i : {1, 0})
    windows = ir::formula::op(layout.slides[i].windows(4 + i, filter[2 + i]), {windows});
  const Expr weights =
      reshape(Expr(builder, conv.filters),
              {layout.groups, floor_div(filter[0], layout.groups), filter[1], 1, filter[2], 1, filter[3]});
  const Expr sums = sum(windows * weights, {3, 5, 7});

  const ir::Shape grouped = sums.shape();
  return reshape(sums, {padded[0], filter[0], grouped[3], grouped[4]}).value();
}

bool repays_tiles(const ir::Graph& graph, const Convolution& conv) {
  const ir::Shape& images = graph.type(conv.images).shape;
  const ir::Shape& filters = graph.type(conv.filters).shape;
  const double channel_pairs = ir::nominal(filters[0]) * ir::nominal(filters[1]);
  double multiplies = ir::nominal(images[0]) * channel_pairs;
  double copied = ir::nominal(images[0]) * ir::nominal(images[1]);
  for (const int i : {0, 1}) {
    const ir::Slide& slide = conv.layout.slides[i];
    multiplies *= ir::nominal(filters[2 + i]) * ir::nominal(slide.count(images[2 + i], filters[2 + i]));
    copied *= ir::nominal(images[2 + i] + 2 * slide.padding);
  }
  const bool sums_best = ir::nominal(filters[0]) <= most_summed_filters &&
                         ir::provably_at_most(ir::product(std::span(filters).subspan(1)), most_summed_taps);
  return channel_pairs >= least_channel_pairs && !sums_best &&
         multiplies >= std::max(least_tiled_conv_multiplies, copied);
}

ir::Value tile_conv(ir::Builder& builder, Convolution conv, bool keeps_filters, const Machine& machine) {
  const ir::Shape untrimmed = builder.type(conv.filters).shape;
  const std::array margins{trim_filters(builder, conv, 0), trim_filters(builder, conv, 1)};
  const ir::Type type = builder.type(conv.filters);
  const ir::Size groups = conv.layout.groups;
  const ir::Size out = floor_div(type.shape[0], groups);
  const ir::Size& in = type.shape[1];
  const std::int64_t lanes = machine.lanes(ir::byte_width(type.dtype));
  // Where a group has too few filters for a register, as in a depthwise convolution, lanes run over groups.
  const bool spreads = filled_share(groups, lanes) > filled_share(out, lanes);
  const ir::Size& sets = spreads ? out : groups;
  const ir::Size& count = spreads ? groups : out;
  const std::int64_t width =
      lanes * ir::even_share(ceil_div(count, lanes), machine.vector_registers / registers_for_each_across);
  const ir::Size panels = ceil_div(count, width);

  Expr filters = reshape(Expr(builder, conv.filters), {groups, out, in, type.shape[2], type.shape[3]});
  if (spreads) filters = transpose(filters, {1, 0, 2, 3, 4});
  filters = pad(filters, 1, 0, panels * width - count);
  filters = reshape(filters, {sets, panels, width, in, type.shape[2], type.shape[3]});
  filters = ir::formula::op({.op = ir::Op::pack, .ints = {keeps_filters ? 1 : 0}},
                            {transpose(filters, {0, 1, 4, 5, 3, 2})});

  Expr images = transpose(Expr(builder, conv.images), {0, 2, 3, 1});
  const ir::Shape pixels = images.shape();
  images = reshape(images, {pixels[0], pixels[1], pixels[2], groups, in, 1});
  if (spreads) images = pad(transpose(images, {0, 1, 2, 5, 4, 3}), 5, 0, panels * width - count);
  // The gradient of the filters has few results, each a sum over all the pixels of a batch.
  ir::Size places = pixels[0];
  for (const int i : {0, 1}) places = places * conv.layout.slides[i].count(pixels[1 + i], untrimmed[2 + i]);
  const auto taps = cut_terms(
      {ir::product(std::span(type.shape).last(3)), ir::nominal(places * sets * ceil_div(count, lanes)),
       std::max<std::int64_t>(fewest_taps_in_block, std::llround(ir::nominal(in))), most_taps_in_block},
      ceil_div(places, tile_pixels) * sets * panels, machine);
  for (const int i : {0, 1}) {
    const auto [before, after] = margins[i];
    const bool skips = !taps && ir::nominal(in) >= least_skipping_channels && before == after;
    conv.layout.slides[i].padding = skips ? before : 0;
    if (!skips) images = pad(images, 1 + i, before, after);
  }

  ir::Operation tiled = ir::ConvLayout{conv.layout.slides}.operation();
  tiled.op = ir::Op::tiled_conv;
  tiled.sizes = {count};
  Expr sums = taps ? Expr(builder, in_blocks_of_taps(builder, tiled, images.value(), filters.value(), *taps))
                   : ir::formula::op(tiled, {images, filters});
  if (spreads) sums = transpose(sums, {0, 1, 2, 4, 3});
  const ir::Shape shape = sums.shape();
  // A transpose joins the kernel only if it sees the groups as an axis of their own.
  if (!spreads && groups != 1)
    return reshape(transpose(sums, {0, 3, 4, 1, 2}), {shape[0], type.shape[0], shape[1], shape[2]}).value();
  return transpose(reshape(sums, {shape[0], shape[1], shape[2], type.shape[0]}), {0, 3, 1, 2}).value();
}

}  // namespace weft::jit

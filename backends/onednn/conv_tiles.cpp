#include "backends/onednn/conv_tiles.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

namespace weft::onednn {
namespace {

// Blocks are multiples of this many channels or groups, which keeps oneDNN's register tiles whole.
constexpr std::int64_t block_alignment = 64;
// In elements: the filters of a block, and the pixels that a tile reads and writes.
constexpr std::int64_t most_block_weights = 128 << 10;
constexpr std::int64_t most_tile_pixels = 64 << 10;
// A third of a millisecond, so that a single image has tiles for several threads.
constexpr std::int64_t most_tile_multiplies = 16 << 20;
// A tile with fewer windows would spend its time loading filters.
constexpr std::int64_t least_tile_windows = 64;
// Rows are cut short sooner than leave a tile fewer than this, since neighbours read the same margins.
constexpr std::int64_t least_tile_rows = 8;

// The lengths of tiles along a symbolic axis. Any would cover it, and these fit the sizes in networks for
// 224 pixels. More of them waste less at the edge, but gain no time, since small tiles are slow.
constexpr std::array<std::int64_t, 3> usual_columns{56, 14, 8};
constexpr std::array<std::int64_t, 3> usual_rows{7, 2, 1};
// A long stride shortens them, so that no tile is far larger than its image.
constexpr std::int64_t most_usual_pixels = 256;
// About this many pixels of a tile's margin are loaded in the time that a window takes.
constexpr std::int64_t loads_per_window = 8;

std::int64_t pieces_of(std::int64_t extent, std::int64_t length) { return (extent + length - 1) / length; }

// A tile's place along one axis.
struct Stretch {
  TileAxis axis;
  std::int64_t input_start;
  std::int64_t output_start;
};

// The stretches of an axis, and all the kinds that it can have.
struct AxisCut {
  std::vector<Stretch> stretches;
  std::set<TileAxis> kinds;

  [[nodiscard]] std::int64_t longest() const { return std::ranges::max(kinds, {}, &TileAxis::output).output; }
};

// Cuts the `output` windows over `input` pixels into stretches of about `wanted`.
AxisCut cut_exactly(const ir::Slide& slide, std::int64_t input, std::int64_t window, std::int64_t output,
                    std::int64_t wanted) {
  const std::int64_t span = slide.span(window).constant();
  // No shorter than a window, so that few stretches meet the padding. None may lie in the padding alone.
  const std::int64_t most = slide.padding < span ? std::max(wanted, pieces_of(span, slide.stride)) : output;
  const std::int64_t length = pieces_of(output, pieces_of(output, most));

  AxisCut cut;
  for (std::int64_t start = 0; start < output; start += length) {
    const std::int64_t count = std::min(length, output - start);
    const std::int64_t begin = start * slide.stride - slide.padding;
    const std::int64_t end = begin + (count - 1) * slide.stride + span;
    const std::int64_t first = std::max<std::int64_t>(begin, 0);
    // Up to where the next window would end, since oneDNN's best strided kernels want whole strides.
    const std::int64_t stop = std::min(end + slide.stride - 1, input);
    const TileAxis axis{.input = stop - first,
                        .before = first - begin,
                        .after = std::max<std::int64_t>(end - input, 0),
                        .output = count,
                        .window = window,
                        .stride = slide.stride,
                        .dilation = slide.dilation};
    cut.stretches.push_back({axis, first, start});
    cut.kinds.insert(axis);
  }
  return cut;
}

using Lengths = std::vector<std::int64_t>;

// The few lengths that stretches of a symbolic axis have, longest first: the `usual` ones, and a multiple of
// the first of those that is about as long as `wanted`.
Lengths ladder_of(const ir::Slide& slide, std::span<const std::int64_t> usual, std::int64_t wanted) {
  std::set<std::int64_t, std::greater<>> lengths;
  for (const std::int64_t length : usual)
    lengths.insert(std::min(length, pieces_of(most_usual_pixels, slide.stride)));
  const std::int64_t longest = *lengths.begin();
  lengths.insert(std::max(wanted / longest * longest, longest));
  return {lengths.begin(), lengths.end()};
}

// The lengths from `ladder` that cover `windows` most cheaply, if each costs as much as `overhead` more
// windows.
Lengths cover(std::int64_t windows, std::span<const std::int64_t> ladder, std::int64_t overhead) {
  Lengths lengths(windows / ladder[0], ladder[0]);
  const std::int64_t left = windows % ladder[0];
  if (left == 0) return lengths;
  Lengths last{ladder[0]};
  if (ladder.size() > 1) {
    const auto cost = [&](const Lengths& all) {
      return std::reduce(all.begin(), all.end(), std::ssize(all) * overhead);
    };
    last = std::ranges::min(last, cover(left, ladder.subspan(1), overhead), {}, cost);
  }
  lengths.insert(lengths.end(), last.begin(), last.end());
  return lengths;
}

// Covers `output` windows with stretches whose kinds do not depend on `output`. They have no padding of their
// own.
AxisCut cut_by_ladder(const ir::Slide& slide, std::int64_t window, std::int64_t output,
                      std::span<const std::int64_t> usual, std::int64_t wanted) {
  const std::int64_t span = std::max(slide.span(window).constant(), slide.stride);
  const auto kind = [&](std::int64_t count) {
    return TileAxis{.input = (count - 1) * slide.stride + span,
                    .output = count,
                    .window = window,
                    .stride = slide.stride,
                    .dilation = slide.dilation};
  };
  const Lengths ladder = ladder_of(slide, usual, std::max(wanted, span / slide.stride));
  AxisCut cut;
  for (const std::int64_t length : ladder) cut.kinds.insert(kind(length));
  std::int64_t start = 0;
  for (const std::int64_t length : cover(output, ladder, pieces_of(span, slide.stride * loads_per_window))) {
    cut.stretches.push_back({kind(length), start * slide.stride - slide.padding, start});
    start += length;
  }
  return cut;
}

// Cuts between groups if there are several, and otherwise between filters. Each tile is a whole image.
std::vector<ConvTile> cut_channels(std::int64_t groups, std::span<const std::int64_t> filters) {
  const bool grouped = groups > 1;
  const std::int64_t units = grouped ? groups : filters[0];
  const std::int64_t unit_filters = filters[0] / units;
  const std::int64_t unit_weights = unit_filters * filters[1] * filters[2] * filters[3];
  const std::int64_t alignment = pieces_of(block_alignment, unit_filters);
  const std::int64_t length =
      std::max(most_block_weights / unit_weights / alignment, std::int64_t{1}) * alignment;

  std::vector<ConvTile> blocks;
  for (std::int64_t start = 0; start < units; start += length) {
    const std::int64_t count = std::min(length, units - start);
    blocks.push_back({.shape = {grouped ? count : 1, filters[1], grouped ? unit_filters : count, {}, {}},
                      .image = {.channel = grouped ? start * filters[1] : 0},
                      .result = {.channel = start * unit_filters},
                      .filter_offset = start * unit_weights});
  }
  return blocks;
}

}  // namespace

ConvTiling cut_conv(const ir::ConvLayout& layout, SymbolicAxes symbolic, std::span<const std::int64_t> images,
                    std::span<const std::int64_t> filters, std::span<const std::int64_t> result) {
  const auto& [down, across] = layout.slides;
  const std::vector<ConvTile> blocks = cut_channels(layout.groups, filters);
  const TileShape& block = blocks.front().shape;
  const std::int64_t window_pixels = block.groups * (block.in * down.stride * across.stride + block.out);
  const std::int64_t window_multiplies = block.groups * block.in * block.out * filters[2] * filters[3];
  const std::int64_t fitting =
      std::min(most_tile_pixels / window_pixels, most_tile_multiplies / window_multiplies);
  const std::int64_t windows = std::max(fitting, least_tile_windows);

  // No symbolic size may have a say in how the other axis is cut.
  const std::int64_t height = symbolic[0] ? least_tile_rows : std::min(result[2], least_tile_rows);
  const AxisCut columns = symbolic[1]
                              ? cut_by_ladder(across, filters[3], result[3], usual_columns, fitting / height)
                              : cut_exactly(across, images[3], filters[3], result[3],
                                            std::max(windows / height, least_tile_windows));
  const AxisCut rows =
      symbolic[0]
          ? cut_by_ladder(down, filters[2], result[2], usual_rows, fitting / columns.longest())
          : cut_exactly(down, images[2], filters[2], result[2], pieces_of(windows, columns.longest()));

  ConvTiling tiling{.tiles = {}, .blocks = std::ssize(blocks), .shapes = {}};
  const auto shape_of = [](const TileShape& channels, const TileAxis& row, const TileAxis& column) {
    return TileShape{channels.groups, channels.in, channels.out, row, column};
  };
  for (const Stretch& row : rows.stretches) {
    for (const Stretch& column : columns.stretches) {
      for (const ConvTile& tile : blocks) {
        tiling.tiles.push_back({shape_of(tile.shape, row.axis, column.axis),
                                {tile.image.channel, row.input_start, column.input_start},
                                {tile.result.channel, row.output_start, column.output_start},
                                tile.filter_offset});
      }
    }
  }
  for (const TileAxis& row : rows.kinds) {
    for (const TileAxis& column : columns.kinds) {
      for (const ConvTile& tile : {blocks.front(), blocks.back()})
        tiling.shapes.push_back(shape_of(tile.shape, row, column));
    }
  }
  return tiling;
}

}  // namespace weft::onednn

#include "backends/onednn/conv_tiles.h"

#include <algorithm>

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

std::int64_t pieces_of(std::int64_t extent, std::int64_t length) { return (extent + length - 1) / length; }

// A tile's place along one axis.
struct Stretch {
  TileAxis axis;
  std::int64_t input_start;
  std::int64_t output_start;
};

// Cuts the `output` windows over `input` pixels into stretches of about `wanted`.
std::vector<Stretch> cut_axis(const ir::Slide& slide, std::int64_t input, std::int64_t window,
                              std::int64_t output, std::int64_t wanted) {
  const std::int64_t span = slide.span(window).constant();
  // No shorter than a window, so that few stretches meet the padding. None may lie in the padding alone.
  const std::int64_t most = slide.padding < span ? std::max(wanted, pieces_of(span, slide.stride)) : output;
  const std::int64_t length = pieces_of(output, pieces_of(output, most));

  std::vector<Stretch> stretches;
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
                        .dilation = slide.dilation,
                        .whole_input = input,
                        .whole_output = output};
    stretches.push_back({axis, first, start});
  }
  return stretches;
}

// Cuts between groups if there are several, and otherwise between filters. Each tile is a whole image.
std::vector<ConvTile> cut_channels(std::int64_t groups, std::span<const std::int64_t> images,
                                   std::span<const std::int64_t> filters,
                                   std::span<const std::int64_t> result) {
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
                      .image_offset = grouped ? start * filters[1] * images[2] * images[3] : 0,
                      .filter_offset = start * unit_weights,
                      .result_offset = start * unit_filters * result[2] * result[3]});
  }
  return blocks;
}

}  // namespace

ConvTiling cut_conv(const ir::ConvLayout& layout, std::span<const std::int64_t> images,
                    std::span<const std::int64_t> filters, std::span<const std::int64_t> result) {
  const auto& [down, across] = layout.slides;
  const std::vector<ConvTile> blocks = cut_channels(layout.groups, images, filters, result);
  const TileShape& block = blocks.front().shape;
  const std::int64_t window_pixels = block.groups * (block.in * down.stride * across.stride + block.out);
  const std::int64_t window_multiplies = block.groups * block.in * block.out * filters[2] * filters[3];
  const std::int64_t windows =
      std::max(std::min(most_tile_pixels / window_pixels, most_tile_multiplies / window_multiplies),
               least_tile_windows);

  const std::vector<Stretch> columns =
      cut_axis(across, images[3], filters[3], result[3],
               std::max(windows / std::min(result[2], least_tile_rows), least_tile_windows));
  const std::vector<Stretch> rows =
      cut_axis(down, images[2], filters[2], result[2], pieces_of(windows, columns.front().axis.output));

  ConvTiling tiling{.tiles = {}, .blocks = std::ssize(blocks)};
  for (const Stretch& row : rows) {
    for (const Stretch& column : columns) {
      for (ConvTile tile : blocks) {
        tile.shape.down = row.axis;
        tile.shape.across = column.axis;
        tile.image_offset += row.input_start * images[3] + column.input_start;
        tile.result_offset += row.output_start * result[3] + column.output_start;
        tiling.tiles.push_back(tile);
      }
    }
  }
  return tiling;
}

}  // namespace weft::onednn

#include "backends/onednn/pixel_layout.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace weft::onednn {
namespace {

// The width that every x86-64 and AArch64 processor has.
using Quad [[gnu::vector_size(16)]] = float;
constexpr std::int64_t quad = 4;

// Rows of floats, with their starts `stride` apart.
template <class Float>
struct Rows {
  Float* first;
  std::int64_t stride;

  [[nodiscard]] Rows from(std::int64_t row, std::int64_t column) const {
    return {first + row * stride + column, stride};
  }
};

[[gnu::always_inline]] inline void transpose_quads(Rows<const float> from, Rows<float> to) {
  const auto read = [&](std::int64_t row) {
    Quad values;
    std::memcpy(&values, from.from(row, 0).first, sizeof values);
    return values;
  };
  const auto write = [&](std::int64_t row, Quad values) {
    std::memcpy(to.from(row, 0).first, &values, sizeof values);
  };
  const auto low = [](Quad a, Quad b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
  const auto high = [](Quad a, Quad b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
  const Quad even_low = low(read(0), read(2));
  const Quad even_high = high(read(0), read(2));
  const Quad odd_low = low(read(1), read(3));
  const Quad odd_high = high(read(1), read(3));
  write(0, low(even_low, odd_low));
  write(1, high(even_low, odd_low));
  write(2, low(even_high, odd_high));
  write(3, high(even_high, odd_high));
}

// Calls `visit` with the starts of quads that cover `count`, which is at least one. The last two may overlap.
template <class Visit>
[[gnu::always_inline]] inline void for_each_quad(std::int64_t count, const Visit& visit) {
  for (std::int64_t start = 0; start < count; start += quad) visit(std::min(start, count - quad));
}

// Between rows that are channels and rows that are pixels. Either way the inner loop runs along the image,
// whose lines are the further from the cache.
template <bool is_load>
void transpose_row(Rows<const float> from, Rows<float> to, std::int64_t channels, std::int64_t columns) {
  const auto at = [&](std::int64_t channel, std::int64_t column) {
    return is_load ? std::pair(from.from(channel, column), to.from(column, channel))
                   : std::pair(from.from(column, channel), to.from(channel, column));
  };
  if ((is_load ? to.stride : from.stride) == 1) {
    std::copy_n(from.first, columns, to.first);
  } else if (channels >= quad && columns >= quad) {
    for_each_quad(channels, [&](std::int64_t channel) {
      for_each_quad(columns, [&](std::int64_t column) {
        const auto [source, destination] = at(channel, column);
        transpose_quads(source, destination);
      });
    });
  } else {
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      for (std::int64_t column = 0; column < columns; ++column) {
        const auto [source, destination] = at(channel, column);
        *destination.first = *source.first;
      }
    }
  }
}

// One row of a tile, in one block of channels, and what the image has of it.
struct TileRow {
  std::int64_t offset;  // In the tile.
  std::int64_t channels;
  std::int64_t skipped;  // The columns before the image starts.
  std::int64_t columns;  // Those in the image.
  Rows<float> planes;    // They, for each channel.
};

template <class Visit>
void for_each_tile_row(const ImagePart& part, const PixelLayout& layout, const Visit& visit) {
  const auto& [first_channel, top, left] = part.corner;
  const std::int64_t skipped = std::clamp<std::int64_t>(-left, 0, layout.width);
  const std::int64_t columns = std::clamp<std::int64_t>(part.image_width - left, 0, layout.width) - skipped;
  const Rows<float> planes{part.image, part.image_height * part.image_width};
  std::int64_t offset = 0;
  for (std::int64_t channel = 0; channel < layout.channels; channel += layout.block) {
    const std::int64_t channels = std::min(layout.block, layout.channels - channel);
    for (std::int64_t row = top; row < top + layout.height; ++row, offset += layout.width * layout.block) {
      const bool is_inside = row >= 0 && row < part.image_height && columns > 0;
      visit(is_inside ? TileRow{offset, channels, skipped, columns,
                                planes.from(first_channel + channel, row * part.image_width + left + skipped)}
                      : TileRow{offset, channels, 0, 0, planes});
    }
  }
}

}  // namespace

void load_tile(const ImagePart& part, const PixelLayout& layout, float* tile) {
  for_each_tile_row(part, layout, [&](const TileRow& row) {
    const auto pixel = [&](std::int64_t column) { return tile + row.offset + column * layout.block; };
    const std::int64_t filled = row.channels == layout.block ? row.columns : 0;
    std::fill(pixel(0), pixel(row.skipped), 0.F);
    std::fill(pixel(row.skipped + filled), pixel(layout.width), 0.F);
    transpose_row<true>({row.planes.first, row.planes.stride}, {pixel(row.skipped), layout.block},
                        row.channels, row.columns);
  });
}

void store_tile(const float* tile, const PixelLayout& layout, const ImagePart& part) {
  for_each_tile_row(part, layout, [&](const TileRow& row) {
    transpose_row<false>({tile + row.offset + row.skipped * layout.block, layout.block}, row.planes,
                         row.channels, row.columns);
  });
}

}  // namespace weft::onednn

// oneDNN chooses among these blocks by the processor, so no one machine's convolutions reach them all.
#include "backends/onednn/pixel_layout.h"

#include <doctest/doctest.h>

#include <numeric>
#include <vector>

namespace weft::testing {
namespace {

void check_tile(const onednn::PixelLayout& layout, const onednn::Corner& corner) {
  constexpr std::int64_t height = 4;
  constexpr std::int64_t width = 9;
  std::vector<float> image((corner.channel + layout.channels) * height * width);
  std::iota(image.begin(), image.end(), 1.F);

  const std::int64_t blocks = (layout.channels + layout.block - 1) / layout.block;
  std::vector<float> want_tile(blocks * layout.height * layout.width * layout.block);
  std::vector<float> want_stored(image.size());
  for (std::int64_t i = 0; i < std::ssize(image); ++i) {
    const std::int64_t channel = i / (height * width) - corner.channel;
    const std::int64_t row = i / width % height - corner.row;
    const std::int64_t column = i % width - corner.column;
    if (channel < 0 || row < 0 || row >= layout.height || column < 0 || column >= layout.width) continue;
    const std::int64_t pixel = (channel / layout.block * layout.height + row) * layout.width + column;
    want_tile[pixel * layout.block + channel % layout.block] = want_stored[i] = image[i];
  }

  std::vector<float> tile(want_tile.size(), -1);
  onednn::load_tile({image.data(), height, width, corner}, layout, tile.data());
  CHECK((tile == want_tile));
  std::vector<float> stored(image.size());
  onednn::store_tile(tile.data(), layout, {stored.data(), height, width, corner});
  CHECK((stored == want_stored));
}

}  // namespace

TEST_SUITE("oneDNN convolution") {
  TEST_CASE("a tile is loaded and stored in any block and across any edge") {
    for (const std::int64_t channels : {1, 3, 16, 21}) {
      for (const std::int64_t block : std::vector<std::int64_t>{1, 4, 8, 16, channels}) {
        for (const onednn::Corner corner :
             {onednn::Corner{}, {2, -1, -2}, {0, 3, 6}, {1, -7, 1}, {0, 1, -20}, {0, 0, 9}}) {
          for (const std::int64_t width : {1, 6, 13}) check_tile({channels, 3, width, block}, corner);
        }
      }
    }
  }
}

}  // namespace weft::testing

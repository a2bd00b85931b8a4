#pragma once

#include <cstdint>

// Copies between weft's images and oneDNN's tiles. oneDNN's own reorders have the size of the image built
// into their code, and so would have to be generated again for every size.
namespace weft::onednn {

/// A pixel in one channel of an image.
struct Corner {
  std::int64_t channel = 0;
  std::int64_t row = 0;
  std::int64_t column = 0;

  bool operator==(const Corner&) const = default;
};

/// The part of a dense image in [channel, row, column] order that starts at a corner. It may reach beyond any
/// edge of the image.
struct ImagePart {
  float* image = nullptr;
  std::int64_t image_height = 0;
  std::int64_t image_width = 0;
  Corner corner;
};

/// A dense tile in [channel / block, row, column, channel % block] order. Zeros fill up the last block.
struct PixelLayout {
  std::int64_t channels = 0;
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t block = 1;
};

/// Fills `tile` from `part`, and with zeros where that lies outside its image.
void load_tile(const ImagePart& part, const PixelLayout& layout, float* tile);
/// The reverse, which drops what lies outside.
void store_tile(const float* tile, const PixelLayout& layout, const ImagePart& part);

}  // namespace weft::onednn

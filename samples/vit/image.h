#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

namespace vit {

/// A picture in 8-bit red, green and blue.
struct Image {
  static constexpr int channels = 3;

  int height = 0;
  int width = 0;
  std::vector<std::uint8_t> samples;  ///< [height, width, channels]

  /// A black picture.
  Image(int rows, int columns) : height(rows), width(columns), samples(offset(rows, 0)) {}

  /// Where a pixel starts in `samples`.
  [[nodiscard]] std::size_t offset(int row, int column) const {
    return (static_cast<std::size_t>(row) * width + column) * channels;
  }
};

/// `image` with its rows as columns.
Image transposed(const Image& image);

/// Decodes a JPEG or PNG file and turns it upright. Grey, a palette and CMYK become RGB, 16 bits become 8,
/// and alpha is dropped. Any other file, or a damaged one, is a BadFile.
Image load_image(const std::filesystem::path& path);

}  // namespace vit

#include "image.h"

#include <stb_image.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "common/file.h"
#include "container.h"

namespace vit {
namespace {

// Some faults in a JPEG give no reason, which leaves the one from when stb tried the file as a PNG.
std::string decoder_complaint() {
  const char* const reason = stbi_failure_reason();
  return reason == nullptr || reason == std::string_view("bad png sig") ? "damaged data" : reason;
}

Image decode(std::string_view file) {
  if (!std::in_range<int>(file.size())) throw BadImage("files of 2 GiB and more cannot be decoded");
  int width = 0, height = 0, channels_in_file = 0;
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> samples(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(file.data()), static_cast<int>(file.size()),
                            &width, &height, &channels_in_file, Image::channels),
      stbi_image_free);
  if (!samples) throw BadImage("the pixels cannot be decoded: " + decoder_complaint());
  Image image(height, width);
  std::copy_n(samples.get(), image.samples.size(), image.samples.begin());
  return image;
}

Image turned(const Image& stored, Orientation turn) {
  Image image = turn.transpose ? Image(stored.width, stored.height) : Image(stored.height, stored.width);
  for (int row = 0; row < image.height; ++row) {
    for (int column = 0; column < image.width; ++column) {
      const int y = turn.flip_rows ? image.height - 1 - row : row;
      const int x = turn.flip_columns ? image.width - 1 - column : column;
      const std::size_t from = turn.transpose ? stored.offset(x, y) : stored.offset(y, x);
      std::copy_n(&stored.samples[from], Image::channels, &image.samples[image.offset(row, column)]);
    }
  }
  return image;
}

}  // namespace

Image transposed(const Image& image) { return turned(image, {.transpose = true}); }

Image load_image(const std::filesystem::path& path) {
  const std::string file = common::read_file(path);
  try {
    const Orientation orientation = inspect_container(file);
    return turned(decode(file), orientation);
  } catch (const BadImage& error) {
    throw common::BadFile(path, error.what());
  }
}

}  // namespace vit

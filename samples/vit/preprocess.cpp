// Pillow's bilinear filter widens as a picture shrinks, works in fixed point, and rounds to 8 bits after each
// axis. weft::resize does none of that, so the filter is written out here, and gives the very same bytes.

#include "preprocess.h"

#include <weft/from_host.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "image.h"

namespace vit {
namespace {

constexpr int fraction_bits = 22;

// The run of source pixels that makes one new pixel.
struct Taps {
  int first;
  std::vector<int> weights;  // In fixed point. They add up to 1.
};

// A triangle around the centre of pixel `position`, where a row of `from` pixels becomes one of `to`.
Taps taps_of(int position, int from, int to) {
  const double scale = static_cast<double>(from) / to;
  const double centre = (position + 0.5) * scale, radius = std::max(scale, 1.0);
  const int first = std::max(0, static_cast<int>(std::lround(centre - radius)));
  const int stop = std::min(from, static_cast<int>(std::lround(centre + radius)));

  std::vector<double> heights;
  for (int i = first; i < stop; ++i) {
    heights.push_back(std::max(0.0, 1 - std::abs(i + 0.5 - centre) / radius));
  }
  const double total = std::accumulate(heights.begin(), heights.end(), 0.0);
  Taps taps{first, {}};
  for (const double height : heights) {
    taps.weights.push_back(static_cast<int>(std::lround(std::ldexp(height / total, fraction_bits))));
  }
  return taps;
}

Image with_height(const Image& source, int height) {
  Image result(height, source.width);
  for (int row = 0; row < height; ++row) {
    const auto [first, weights] = taps_of(row, source.height, height);
    std::vector<int> sums(result.offset(1, 0), 1 << (fraction_bits - 1));
    for (int tap = 0; tap < std::ssize(weights); ++tap) {
      const std::uint8_t* const samples = &source.samples[source.offset(first + tap, 0)];
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += weights[tap] * samples[i];
    }
    std::ranges::transform(sums, &result.samples[result.offset(row, 0)], [](int sum) {
      return static_cast<std::uint8_t>(std::min(sum >> fraction_bits, 255));
    });
  }
  return result;
}

// The width comes first, since the order shows in the rounding.
Image resized(const Image& image, Resolution to) {
  return with_height(transposed(with_height(transposed(image), to.width)), to.height);
}

}  // namespace

weft::Tensor preprocess(std::span<const std::filesystem::path> files, Resolution resolution,
                        const Normalization& normalization) {
  std::vector<float> pixels;
  for (const std::filesystem::path& file : files) {
    const Image image = resized(load_image(file), resolution);
    for (int channel = 0; channel < Image::channels; ++channel) {
      for (std::size_t i = channel; i < image.samples.size(); i += Image::channels) {
        const float level = static_cast<float>(image.samples[i]) / 255;
        pixels.push_back((level - normalization.mean[channel]) / normalization.deviation[channel]);
      }
    }
  }
  return weft::tensor(pixels, {files.size(), Image::channels, resolution.height, resolution.width});
}

}  // namespace vit

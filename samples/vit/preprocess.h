#pragma once

#include <weft/tensor.h>

#include <filesystem>
#include <span>

#include "config.h"

namespace vit {

/// The size of a picture in pixels.
struct Resolution {
  int height, width;
};

/// The model's input for image files, as transformers' ViTImageProcessorPil makes it: each is stretched to
/// `resolution` and normalised, giving f32[files, 3, height, width].
weft::Tensor preprocess(std::span<const std::filesystem::path> files, Resolution resolution,
                        const Normalization& normalization);

}  // namespace vit

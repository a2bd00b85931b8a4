#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

namespace vit {

/// A model's sizes and labels.
struct Config {
  int image_size;   ///< The pixels along a side of a training image.
  int patch_size;   ///< The pixels along a side of a patch.
  int width;        ///< Of a token.
  int inner_width;  ///< Of the hidden layer of a perceptron.
  int layers;
  int heads;
  bool qkv_bias;   ///< Whether the queries, keys and values have a bias.
  double epsilon;  ///< Of every layer norm.
  std::vector<std::string> labels;
};

/// What to subtract from red, green and blue, on a scale of 0 to 1, and what to divide by then.
struct Normalization {
  std::array<float, 3> mean, deviation;
};

/// Reads a Hugging Face config.json. One that is damaged, or describes another model, is a BadFile.
Config read_config(const std::filesystem::path& path);

/// Reads a preprocessor_config.json. One that is damaged, or asks for other steps, is a BadFile.
Normalization read_normalization(const std::filesystem::path& path);

}  // namespace vit

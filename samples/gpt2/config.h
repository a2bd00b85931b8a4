#pragma once

#include <filesystem>

namespace gpt2 {

/// A model's sizes and special tokens.
struct Config {
  int vocabulary;   ///< How many tokens there are.
  int context;      ///< The most tokens in a text.
  int width;        ///< Of a token's vector.
  int inner_width;  ///< Of the hidden layer of a perceptron.
  int layers;
  int heads;
  double epsilon;   ///< Of every layer norm.
  int begin_token;  ///< Stands for an empty prompt.
  int end_token;    ///< Ends a text.
};

/// Reads a Hugging Face config.json. One that is damaged, or describes another model, is a BadFile.
Config read_config(const std::filesystem::path& path);

}  // namespace gpt2

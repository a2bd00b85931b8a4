#pragma once

#include <weft/tensor.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace common {

/// The weights in a .safetensors file. One that is missing, or that does not fit, is a BadFile.
class Checkpoint {
 public:
  /// Maps the file.
  explicit Checkpoint(std::filesystem::path path);

  /// Whether the name of any tensor starts with `prefix`.
  [[nodiscard]] bool has_prefix(const std::string& prefix) const;
  /// The tensor `key` in f32. It must hold floats, and have the `shape` that the configuration implies.
  [[nodiscard]] weft::Tensor at(const std::string& key, const weft::Shape& shape) const;

  /// `make` of each name from "`name`.0" on. The file must have no more layers than `count`.
  template <class Make>
  [[nodiscard]] auto layers(const std::string& name, int count, const Make& make) const {
    std::vector<decltype(make(name))> made;
    while (std::ssize(made) < count) made.push_back(make(name + '.' + std::to_string(made.size())));
    reject_more_layers(name, count);
    return made;
  }

 private:
  void reject_more_layers(const std::string& name, int count) const;

  std::filesystem::path path_;
  std::map<std::string, weft::Tensor> tensors_;
};

}  // namespace common

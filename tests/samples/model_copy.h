#pragma once

#include <weft/weft.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "tests/support/process.h"

// For the tests of the samples that read a pretrained model.
namespace weft::testing {

using Words = std::vector<std::string>;
using Named = std::map<std::string, Tensor>;

/// All the bytes of a file.
inline std::string contents(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

/// The figure after each "`count`: " in a program's output.
inline std::vector<long> reported(const std::string& output, const std::string& count) {
  const std::string label = count + ": ";
  std::vector<long> figures;
  for (auto at = output.find(label); at != std::string::npos; at = output.find(label, at + 1)) {
    figures.push_back(std::stol(output.substr(at + label.size())));
  }
  return figures;
}

/// A copy of a model's folder, which a test may change.
class ModelCopy : public ScratchFolder {
 public:
  /// Copies the files in `stored`.
  explicit ModelCopy(const std::filesystem::path& stored) { std::filesystem::copy(stored, *this / ""); }

  /// Makes or replaces a file.
  void write(const std::string& name, const std::string& bytes) const {
    std::ofstream(*this / name, std::ios::binary) << bytes;
  }

  /// Replaces the first `from` in a file.
  void edit(const std::string& name, const std::string& from, const std::string& to) const {
    std::string text = contents(*this / name);
    write(name, text.replace(text.find(from), from.size(), to));
  }

  /// Lets `change` alter the weights, which it gets as a `Named`.
  void change_weights(const auto& change) const {
    Named weights = load_all(*this / "model.safetensors");
    change(weights);
    save(*this / "model.safetensors", weights);
  }
};

}  // namespace weft::testing

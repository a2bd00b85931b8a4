#pragma once

#include <filesystem>
#include <fstream>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "process.h"

/// The bytes of a file.
inline std::string contents(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

/// 0, 1, 2 and so on, which the stored files hold.
inline std::vector<double> ramp(int count) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// The fixture of a test that makes a file, in a folder of its own.
struct ScratchFile {
  explicit ScratchFile(const char* name) : file(scratch / name), folder(file.parent_path()) {}

  /// The file, once it holds just `bytes`.
  [[nodiscard]] const std::filesystem::path& with_bytes(const std::string& bytes) const {
    std::filesystem::remove(file);  // The old one may still be mapped.
    std::ofstream(file, std::ios::binary) << bytes;
    return file;
  }

  /// How many files the folder holds.
  [[nodiscard]] std::ptrdiff_t entries() const {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  weft::testing::ScratchFolder scratch;
  std::filesystem::path file;
  std::filesystem::path folder;
};

#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

namespace weft::testing {

/// The entries of the disk cache in `folder`, by name.
inline std::vector<std::filesystem::path> entries_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
    if (path.extension() == ".weft") entries.push_back(path);
  }
  std::ranges::sort(entries);
  return entries;
}

/// All of a file.
inline std::string contents_of(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

/// Makes that all of a file, which is private whatever the umask.
inline void overwrite(const std::filesystem::path& file, const std::string& contents) {
  using std::filesystem::perms;
  std::ofstream(file, std::ios::binary) << contents;
  std::filesystem::permissions(file, perms::owner_read | perms::owner_write);
}

}  // namespace weft::testing

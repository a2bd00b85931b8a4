#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

namespace common {

/// A file that cannot be used. The message is its path and then the cause.
struct BadFile : std::runtime_error {
  BadFile(const std::filesystem::path& path, const std::string& cause)
      : std::runtime_error(path.string() + ": " + cause) {}
};

/// All the bytes of a file, or else BadFile.
std::string read_file(const std::filesystem::path& path);
/// The same for UTF-8, without the byte order mark that some editors put first.
std::string read_text(const std::filesystem::path& path);

}  // namespace common

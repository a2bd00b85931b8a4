#include "common/file.h"

#include <cerrno>
#include <fstream>
#include <system_error>

namespace common {

std::string read_file(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw BadFile(path, error.message());
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw BadFile(path, std::generic_category().message(errno));
  }
  return bytes;
}

std::string read_text(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  return bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

}  // namespace common

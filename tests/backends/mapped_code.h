#pragma once

#include <cstdint>
#include <fstream>
#include <string>

namespace weft::testing {

/// The bytes of this process's executable memory that no file backs.
inline std::int64_t mapped_code_bytes() {
  std::ifstream maps("/proc/self/maps");
  std::int64_t bytes = 0;
  for (std::string line; std::getline(maps, line);) {
    if (!line.ends_with("xp 00000000 00:00 0 ")) continue;
    std::size_t dash = 0;
    const std::int64_t begin = std::stoll(line, &dash, 16);
    bytes += std::stoll(line.substr(dash + 1), nullptr, 16) - begin;
  }
  return bytes;
}

}  // namespace weft::testing

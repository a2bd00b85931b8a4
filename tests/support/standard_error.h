#pragma once

#include <unistd.h>

#include <cstdio>
#include <functional>
#include <memory>
#include <string>

namespace weft::testing {

/// What the process writes to its standard error while `action`, which must not throw, runs.
inline std::string standard_error_of(const std::function<void()>& action) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  const int usual = dup(STDERR_FILENO);
  dup2(fileno(file.get()), STDERR_FILENO);
  action();
  dup2(usual, STDERR_FILENO);
  close(usual);
  std::string text(lseek(fileno(file.get()), 0, SEEK_END), '\0');
  text.resize(pread(fileno(file.get()), text.data(), text.size(), 0));
  return text;
}

}  // namespace weft::testing

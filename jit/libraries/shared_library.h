#pragma once

#include <initializer_list>
#include <string>
#include <vector>

namespace weft::jit {

/// A library that is found at run time, so that weft starts without it. It is never unloaded: drivers have
/// threads and exit handlers of their own.
class SharedLibrary {
 public:
  /// Opens the first of `files` that the system's loader finds, or else the first in one of `folders`. If
  /// there is none, a DeviceError says that `what` is missing.
  SharedLibrary(std::string what, const std::vector<std::string>& files,
                std::initializer_list<std::string> folders = {});

  /// Opens `file` for weft alone, in a process that may hold another copy under the same names, as libtorch
  /// holds oneDNN and SLEEF. Neither copy gets the other's calls.
  static SharedLibrary open_private(std::string what, const std::string& file);

  /// The address of `name` in this library or those that it needs, or null.
  [[nodiscard]] void* find(const char* name) const;
  /// The function `name`. Throws DeviceError if the library is too old to have it.
  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

  /// Opens `file` in this one's folder, if it is there, so that this one finds it by name alone.
  void open_sibling(const std::string& file) const;

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  std::string what_;
  void* handle_ = nullptr;
};

}  // namespace weft::jit

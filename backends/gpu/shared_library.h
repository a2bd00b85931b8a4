#pragma once

#include <weft/error.h>

#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace weft::gpu {

/// A library that is found at run time, so that weft starts without it. It is never unloaded: drivers have
/// threads and exit handlers of their own.
class SharedLibrary {
 public:
  /// Opens the first of `files` that the system's loader finds, or else the first in one of `folders`. If
  /// there is none, a DeviceError says that `what` is missing.
  SharedLibrary(std::string what, const std::vector<std::string>& files,
                std::initializer_list<std::string> folders = {});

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

/// A library that a device can do without. Any thread may use it.
template <class Library>
class Optional {
 public:
  /// What `load` gave on the first call, or null if it threw a DeviceError.
  template <class Load>
  Library* get(const Load& load) {
    const std::lock_guard lock(mutex_);
    if (!library_) {
      try {
        library_ = load();
      } catch (const DeviceError& error) {
        absence_ = error.what();
        library_ = nullptr;
      }
    }
    return library_->get();
  }

  /// After a get(): `name`, or else why the library is absent.
  [[nodiscard]] std::string describe(const std::string& name) const {
    return absence_.empty() ? name : "generated kernels, since " + absence_;
  }

 private:
  std::mutex mutex_;
  std::string absence_;
  std::optional<std::unique_ptr<Library>> library_;
};

}  // namespace weft::gpu

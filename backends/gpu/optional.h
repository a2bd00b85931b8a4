#pragma once

#include <weft/error.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace weft::gpu {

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

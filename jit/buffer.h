#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace weft::jit {

class PackedForms;

/// A share in the memory of one tensor. It is written once, by whoever allocated it.
struct Buffer {
  /// Only the backend that made the buffer may look behind this. On the host it is the first byte.
  std::shared_ptr<std::byte> memory;
  std::int64_t bytes = 0;
  bool borrowed = false;          ///< The user owns the memory, so nothing may keep or alias it.
  PackedForms* packed = nullptr;  ///< Lives as long as `memory`. Null for memory that may change.
};

/// Rearranged copies of one buffer, such as weights in the order that a kernel reads them. They die with it.
class PackedForms {
 public:
  /// For a buffer of `bytes`.
  explicit PackedForms(std::int64_t bytes) : room_(most_growth * bytes + most_padding) {}

  /// The copy that `key` describes in full, which `make` gives if there is none yet. Copies beyond a few
  /// times the buffer's own size are not kept. Any thread may call this.
  Buffer find_or_make(std::string_view key, const std::function<Buffer()>& make);

 private:
  static constexpr std::int64_t most_growth = 4;
  static constexpr std::int64_t most_padding = 64 << 10;

  std::mutex mutex_;
  std::map<std::string, Buffer, std::less<>> forms_;
  std::int64_t room_;
};

/// Uninitialised host memory, aligned to a cache line and never null. Large blocks come from a bounded
/// pool and use huge pages. Throws LimitError if the machine cannot give that much.
Buffer allocate_host(std::int64_t bytes);

/// A buffer of host memory that never changes, such as part of a mapped file, and that `memory` keeps alive.
Buffer adopt_host(std::shared_ptr<std::byte> memory, std::int64_t bytes);

}  // namespace weft::jit

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace weft::jit {

/// A share in the memory of one tensor. It is written once, by whoever allocated it.
struct Buffer {
  /// Only the backend that made the buffer may look behind this. On the host it is the first byte.
  std::shared_ptr<std::byte> memory;
  std::int64_t bytes = 0;
  bool borrowed = false;  ///< The user owns the memory, so nothing may keep or alias it.
};

/// Uninitialised host memory, aligned to a cache line and never null. Large blocks come from a bounded
/// pool and use huge pages. Throws LimitError if the machine cannot give that much.
Buffer allocate_host(std::int64_t bytes);

}  // namespace weft::jit

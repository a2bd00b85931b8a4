#pragma once

#include <weft/detail/small_vector.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include "ir/function_ref.h"

namespace weft::jit {

class PackedForms;
class SpareRoom;

/// A share in the memory of one tensor. It is written once, by whoever allocated it, unless it is handed on.
struct Buffer {
  /// Whose memory it is.
  enum class Owner : std::uint8_t {
    weft,      ///< It was allocated for this tensor alone.
    shared,    ///< It never changes, but a file or another tensor lies there too.
    user,      ///< It is borrowed, so nothing may keep or alias it.
    handed_on  ///< It was weft's, and the run that gets it may write a result over it.
  };

  /// Only the backend that made the buffer may look behind this. On the host it is the first byte.
  std::shared_ptr<std::byte> memory;
  std::int64_t bytes = 0;
  Owner owner = Owner::user;
  PackedForms* packed = nullptr;  ///< Lives as long as `memory`. Null for memory that may change.
  SpareRoom* room = nullptr;      ///< Likewise. Null unless grow() made the buffer.

  /// Whether the user may change or free it.
  [[nodiscard]] bool is_borrowed() const { return owner == Owner::user; }
};

/// The inputs or the outputs of a run.
using Buffers = detail::SmallVector<Buffer, 4>;

/// Uninitialised host memory, aligned to a cache line and never null. Large blocks come from a bounded
/// pool and use huge pages. Throws LimitError if the machine cannot give that much.
Buffer allocate_host(std::int64_t bytes);

/// A buffer of memory that never changes, and that `memory` keeps alive.
Buffer adopt(std::shared_ptr<std::byte> memory, std::int64_t bytes);
/// The same for part of a read-only mapping of a file. Its pages are let go once it has a packed form.
Buffer adopt_mapped(std::shared_ptr<std::byte> memory, std::int64_t bytes);

/// A buffer of `bytes` for a tensor that begins with `start`. If that has room behind it which nobody has
/// taken, the two share their memory. Otherwise it is uninitialised, and has room if `start` has grown
/// before.
Buffer grow(const Buffer& start, std::int64_t bytes, FunctionRef<Buffer(std::int64_t)> allocate);

}  // namespace weft::jit

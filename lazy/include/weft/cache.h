#pragma once

#include <weft/error.h>

#include <cstdint>
#include <filesystem>

namespace weft {

/// What weft keeps so as not to repeat work. Each evicts what was used least recently.
enum class Cache : std::uint8_t {
  traces,  ///< Traces of jitted functions. The limit is for each function, and applies when it next traces.
  plans,   ///< Compiled graphs.
  code_bytes,         ///< The memory of loaded kernels. It is freed by evicting the plans that use them.
  packed_bytes,       ///< Copies of weights in the order that kernels read them.
  pool_bytes,         ///< Freed buffers that wait to be used again.
  disk_bytes,         ///< Kernels on disk, which all of a user's processes share.
  device_pool_bytes,  ///< Freed GPU buffers that wait to be used again. A full device gives them up first.
};

/// The most that `cache` holds.
std::int64_t cache_limit(Cache cache, SourceLine line = SourceLine::current());
/// Sets that limit for the whole process, and evicts what lies above it. A negative one is a ValueError.
void set_cache_limit(Cache cache, std::int64_t limit, SourceLine line = SourceLine::current());
/// What `cache` holds now.
std::int64_t cache_usage(Cache cache, SourceLine line = SourceLine::current());
/// Where kernels are kept on disk, which need not exist yet. It is empty if that cache is off.
std::filesystem::path disk_cache_folder();

/// While one lives, a trace by jit or a compile, on any thread, is a CompileError that says what called for
/// it. A service warms up and then makes one, so that no request can wait for the compiler unnoticed.
class NoCompiles {
 public:
  [[nodiscard]] NoCompiles() noexcept;  ///< Begins the ban.
  ~NoCompiles();                        ///< Ends it, unless there is another.
  NoCompiles(const NoCompiles&) = delete;
  NoCompiles& operator=(const NoCompiles&) = delete;
};

}  // namespace weft

#pragma once

#include <cstddef>

// What a sanitizer cannot see for itself.
namespace weft::ir::sanitizers {

// The runtime's functions are weak, so in a process without one each use costs a test. They get names of our
// own because LLVM's headers define theirs as macros.
namespace runtime {
[[gnu::weak]] void poison(const void* start, std::size_t bytes) asm("__asan_poison_memory_region");
[[gnu::weak]] void unpoison(const void* start, std::size_t bytes) asm("__asan_unpoison_memory_region");
[[gnu::weak]] void acquire(void* token) asm("__tsan_acquire");
[[gnu::weak]] void release(void* token) asm("__tsan_release");
}  // namespace runtime

/// Whether the process runs under ASan.
inline bool checks_addresses() noexcept { return runtime::poison != nullptr; }

/// Whether the process runs under TSan.
inline bool checks_threads() noexcept { return runtime::acquire != nullptr; }

/// Makes any access to this memory an error. Allow it again before it is unmapped.
inline void forbid(const void* start, std::size_t bytes) noexcept {
  if (checks_addresses()) runtime::poison(start, bytes);
}

/// Undoes forbid().
inline void allow(const void* start, std::size_t bytes) noexcept {
  if (checks_addresses()) runtime::unpoison(start, bytes);
}

/// Says that all which this thread has done comes before what any other does after take_over(token).
inline void hand_over(void* token) noexcept {
  if (checks_threads()) runtime::release(token);
}

/// The other half of hand_over().
inline void take_over(void* token) noexcept {
  if (checks_threads()) runtime::acquire(token);
}

}  // namespace weft::ir::sanitizers

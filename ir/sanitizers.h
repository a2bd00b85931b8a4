#pragma once

#include <cstddef>

// What a sanitizer cannot see for itself. The symbols are weak, so in a process without one each costs a test.
// NOLINTBEGIN(*-reserved-identifier, readability-identifier-naming, cert-dcl*)
extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* start, std::size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, std::size_t bytes);
[[gnu::weak]] void __tsan_acquire(void* token);
[[gnu::weak]] void __tsan_release(void* token);
}
// NOLINTEND(*-reserved-identifier, readability-identifier-naming, cert-dcl*)

namespace weft::ir::sanitizers {

/// Whether the process runs under ASan.
inline bool checks_addresses() noexcept { return __asan_poison_memory_region != nullptr; }

/// Whether the process runs under TSan.
inline bool checks_threads() noexcept { return __tsan_acquire != nullptr; }

/// Makes any access to this memory an error. Allow it again before it is unmapped.
inline void forbid(const void* start, std::size_t bytes) noexcept {
  if (checks_addresses()) __asan_poison_memory_region(start, bytes);
}

/// Undoes forbid().
inline void allow(const void* start, std::size_t bytes) noexcept {
  if (checks_addresses()) __asan_unpoison_memory_region(start, bytes);
}

/// Says that all which this thread has done comes before what any other does after take_over(token).
inline void hand_over(void* token) noexcept {
  if (checks_threads()) __tsan_release(token);
}

/// The other half of hand_over().
inline void take_over(void* token) noexcept {
  if (checks_threads()) __tsan_acquire(token);
}

}  // namespace weft::ir::sanitizers

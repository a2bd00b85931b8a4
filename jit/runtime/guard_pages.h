#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

// A test mode for generated code, which no sanitizer sees into. With WEFT_GUARD_PAGES, each host buffer lies
// alone between two pages that fault, and starts out as NaN.
namespace weft::jit {

/// Which end of a buffer touches its guard. The other shares a page with poison.
enum class GuardedEnd : std::uint8_t { none, start, end };

/// What WEFT_GUARD_PAGES says. Any word but "start" and "end" is a ValueError.
GuardedEnd read_guarded_end();

/// The same, read once.
inline GuardedEnd guarded_end() {
  static const GuardedEnd chosen = read_guarded_end();
  return chosen;
}

/// Memory with all bits set, whose guarded_end() touches a page that faults. Throws LimitError.
std::shared_ptr<std::byte> allocate_guarded(std::int64_t bytes);

}  // namespace weft::jit

#include "jit/runtime/stats.h"

namespace weft::jit {

void Counters::add_bytes(std::int64_t bytes) noexcept {
  const std::int64_t now = in_use_.fetch_add(bytes, std::memory_order_relaxed) + bytes;
  std::int64_t peak = peak_.load(std::memory_order_relaxed);
  while (now > peak && !peak_.compare_exchange_weak(peak, now, std::memory_order_relaxed)) {
  }
}

void Counters::reset() noexcept {
  for (auto* count :
       {&compiles, &kernels_built, &cache_hits, &launches, &library_calls, &traces, &copied_bytes})
    *count = 0;
  const std::int64_t now = in_use_;
  baseline_ = now;
  peak_ = now;
}

Counters& counters() noexcept {
  static constinit Counters all;
  return all;
}

}  // namespace weft::jit

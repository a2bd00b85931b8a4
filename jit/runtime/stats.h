#pragma once

#include <atomic>
#include <cstdint>

namespace weft::jit {

/// The process-wide counters behind weft::stats().
struct Counters {
  std::atomic<std::int64_t> compiles{0};
  std::atomic<std::int64_t> kernels_built{0};
  std::atomic<std::int64_t> cache_hits{0};
  std::atomic<std::int64_t> launches{0};
  std::atomic<std::int64_t> library_calls{0};
  std::atomic<std::int64_t> traces{0};
  std::atomic<std::int64_t> copied_bytes{0};

  /// Notes that `bytes` of tensor or scratch memory came into use, or left it if negative.
  void add_bytes(std::int64_t bytes) noexcept;
  /// The most memory in use since the last reset, above what was in use then.
  [[nodiscard]] std::int64_t peak_bytes() const noexcept { return peak_ - baseline_; }
  /// Starts every count again from 0.
  void reset() noexcept;

 private:
  std::atomic<std::int64_t> in_use_{0};
  std::atomic<std::int64_t> baseline_{0};
  std::atomic<std::int64_t> peak_{0};
};

/// The one set of counters.
Counters& counters() noexcept;

}  // namespace weft::jit

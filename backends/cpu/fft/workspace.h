#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "backends/cpu/scratch.h"
#include "backends/cpu/thread_pool.h"

namespace weft::cpu::fft {

/// Scratch that can be nested, and so is never on the stack. Under a jit::Confinement it takes the start of
/// what is there, and leaves the rest to what runs while it lives.
template <class T>
class Workspace {
 public:
  /// The bytes that so many complex numbers take: whole lines of the cache.
  static std::int64_t bytes_for(std::int64_t numbers) {
    return (numbers * 2 * std::int64_t{sizeof(T)} + 63) / 64 * 64;
  }

  /// For so many complex numbers.
  explicit Workspace(std::int64_t numbers) : start_(jit::Confinement::scratch()) {
    if (start_ != nullptr) {
      rest_.emplace(start_ + bytes_for(numbers));
    } else {
      allocated_ = jit::allocate_host(bytes_for(numbers));
      start_ = allocated_.memory.get();
    }
  }

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(start_); }  ///< The first number.

 private:
  std::byte* start_;
  jit::Buffer allocated_;
  std::optional<jit::Confinement> rest_;
};

/// Shares a cheap loop over [0, count) among threads. Its pieces start at fixed places, so the same elements
/// fall to the scalar tail, which may round in another way, whatever the number of threads.
inline void for_pieces(std::int64_t count, FunctionRef<void(std::int64_t, std::int64_t)> work) {
  constexpr std::int64_t piece = 4096;
  parallel_for(
      (count + piece - 1) / piece, 3 * static_cast<double>(count),
      [&](std::int64_t begin, std::int64_t end) { work(begin * piece, std::min(end * piece, count)); });
}

}  // namespace weft::cpu::fft

#pragma once

#include <array>

#include "jit/runtime/buffer.h"
#include "jit/runtime/guard_pages.h"
#include "jit/runtime/threads.h"

namespace weft::cpu {

/// One task's uninitialised working memory, aligned to a cache line. It lies on the stack if it can, so that
/// the steps of a loop allocate nothing.
class Scratch {
 public:
  /// Under a jit::Confinement, `bytes` is at most what that was asked to hold.
  explicit Scratch(std::int64_t bytes) : start_(jit::Confinement::scratch()) {  // NOLINT(*-member-init)
    if (start_ != nullptr) return;
    if (is_allocated(bytes)) allocated_ = jit::allocate_host(bytes);
    start_ = allocated_.memory ? allocated_.memory.get() : on_stack_.data();
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() = default;

  /// Whether so many bytes are allocated, which may fail, unless a jit::Confinement has them.
  [[nodiscard]] static bool is_allocated(std::int64_t bytes) {
    return bytes > stack_bytes || (bytes > 0 && jit::guarded_end() != jit::GuardedEnd::none);
  }

  /// The first byte.
  [[nodiscard]] std::byte* get() const { return start_; }

 private:
  static constexpr std::int64_t stack_bytes = 32 << 10;

  alignas(64) std::array<std::byte, stack_bytes> on_stack_;
  jit::Buffer allocated_;
  std::byte* start_;
};

}  // namespace weft::cpu

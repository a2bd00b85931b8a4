#pragma once

#include <cstddef>
#include <utility>

namespace weft::jit {

/// The value of the environment variable `name`, or 0 if it has none. Throws ValueError unless it is at
/// least 1.
int count_from_environment(const char* name);

/// The most threads that one evaluation may use, the caller's included: the last set_thread_limit(),
/// else WEFT_THREADS, else 0 for as many as the process has cores; but 1 under a Confinement. A bad
/// WEFT_THREADS is a ValueError.
int thread_limit();
/// Sets that limit, which is at least 1.
void set_thread_limit(int limit);

/// While it lives, all work that this thread starts stays on it, and takes its scratch from here.
class Confinement {
 public:
  /// `scratch` is aligned to a cache line, and large enough for any one kernel or library call.
  explicit Confinement(std::byte* scratch) noexcept : outer_(std::exchange(current, scratch)) {}
  ~Confinement() { current = outer_; }
  Confinement(const Confinement&) = delete;
  Confinement& operator=(const Confinement&) = delete;

  /// The scratch of this thread's confinement, or null if there is none.
  static std::byte* scratch() noexcept { return current; }

 private:
  // In any other model a read may allocate.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::byte* current;
  std::byte* outer_;
};

}  // namespace weft::jit

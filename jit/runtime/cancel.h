#pragma once

#include <atomic>
#include <exception>
#include <utility>

namespace weft::jit {

/// Once true, it stays so. Generated code reads it as one byte.
using CancelFlag = std::atomic<bool>;
static_assert(sizeof(CancelFlag) == 1 && CancelFlag::is_always_lock_free);

/// The flag of a thread whose work nobody can cancel.
inline constinit const CancelFlag never_cancelled{false};
/// Says whether to give up what this thread evaluates. It is never null, and no read of it allocates.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local const CancelFlag* cancel_flag =
    &never_cancelled;

/// While it lives, this thread's work goes on whatever is requested.
class Uncancellable {
 public:
  Uncancellable() noexcept : outer_(std::exchange(cancel_flag, &never_cancelled)) {}
  ~Uncancellable() { cancel_flag = outer_; }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;

 private:
  const CancelFlag* outer_;
};

/// Ends a cancelled run. It is no Error, so nothing on its way out takes it for a fault of the graph.
struct Cancelled : std::exception {};

/// Throws Cancelled if this thread's flag is set.
inline void throw_if_cancelled() {
  if (cancel_flag->load(std::memory_order_relaxed)) [[unlikely]]
    throw Cancelled();
}

}  // namespace weft::jit

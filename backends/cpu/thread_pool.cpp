#include "backends/cpu/thread_pool.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>

#include "backends/cpu/machine.h"
#include "ir/diagnostics.h"
#include "ir/float_mode.h"
#include "ir/sanitizers.h"
#include "jit/runtime/cancel.h"
#include "jit/runtime/pool.h"
#include "jit/runtime/threads.h"

namespace weft::cpu {
namespace {

// For its stack and TBB's records. TBB aborts if it cannot start a thread.
constexpr std::int64_t bytes_per_worker = 8 << 20;

// True in the child of a fork that came after the pool had started. TBB still counts on its workers there,
// and on the locks that they held.
constinit std::atomic<bool> has_lost_workers{false};

// Shared, since another thread may change the limit while this one is inside the arena.
std::shared_ptr<tbb::task_arena> arena_of(int threads) {
  struct Current {
    Current() {
      if (pthread_atfork(nullptr, nullptr, [] { has_lost_workers = true; }) != 0) throw std::bad_alloc();
    }
    std::mutex mutex;
    std::shared_ptr<tbb::task_arena> arena;
  };
  static Current& current = *new Current;  // Never freed, so that tensors work while statics are destroyed.
  const std::lock_guard lock(current.mutex);
  if (!current.arena || current.arena->max_concurrency() != threads) {
    jit::require_headroom(threads * bytes_per_worker, "starting threads");
    current.arena = std::make_shared<tbb::task_arena>(threads);
  }
  return current.arena;
}

// TSan does not see TBB synchronise. This tells it that the work is done between the start and end of a call,
// and nothing about the order of the pieces.
class ForkAndJoin {
 public:
  ForkAndJoin() { ir::sanitizers::hand_over(&fork_); }
  ~ForkAndJoin() { ir::sanitizers::take_over(&join_); }
  ForkAndJoin(const ForkAndJoin&) = delete;
  ForkAndJoin& operator=(const ForkAndJoin&) = delete;

  // Lives while a thread does one piece.
  class Piece {
   public:
    explicit Piece(ForkAndJoin& call) : call_(call) { ir::sanitizers::take_over(&call_.fork_); }
    ~Piece() { ir::sanitizers::hand_over(&call_.join_); }
    Piece(const Piece&) = delete;
    Piece& operator=(const Piece&) = delete;

   private:
    ForkAndJoin& call_;
  };

 private:
  std::int64_t fork_ = 0;
  std::int64_t join_ = 0;
};

}  // namespace

int threads_for(double cost) {
  const int limit = jit::thread_limit();
  const jit::Machine& machine = planned_machine();
  if (limit == 1 || cost < static_cast<double>(machine.launch_cost) || has_lost_workers) return 1;
  return limit == 0 ? machine.cores : std::min(limit, machine.cores);
}

void parallel_for(std::int64_t count, double cost, FunctionRef<void(std::int64_t, std::int64_t)> work) {
  const int threads = threads_for(cost);
  if (threads == 1 || count < 2) return work(0, count);
  using Range = tbb::blocked_range<std::int64_t>;
  ForkAndJoin call;
  const auto as_the_caller = [&, op = ir::CallSite::name(), line = ir::CallSite::line(),
                              cancelled = jit::cancel_flag](const Range& range) {
    const ForkAndJoin::Piece piece(call);
    const ir::CallSite site(op, line);
    const ir::DefaultFloatMode ieee;
    const jit::Uncancellable restores_flag;
    jit::cancel_flag = cancelled;
    work(range.begin(), range.end());
  };
  arena_of(threads)->execute([&] {
    // Without isolation, this thread could pick up another caller's work while it waits for its own. And if
    // the host cancelled a task group that this call is part of, some of the work would silently be left out.
    tbb::this_task_arena::isolate([&] {
      tbb::task_group_context own(tbb::task_group_context::isolated);
      tbb::parallel_for(Range(0, count), as_the_caller, own);
    });
  });
}

}  // namespace weft::cpu

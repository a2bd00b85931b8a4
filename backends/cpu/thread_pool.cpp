#include "backends/cpu/thread_pool.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "jit/threads.h"

namespace weft::cpu {
namespace {

// Shared, since another thread may change the limit while this one is inside the arena.
std::shared_ptr<tbb::task_arena> arena_of(int threads) {
  struct Current {
    std::mutex mutex;
    std::shared_ptr<tbb::task_arena> arena;
  };
  static Current& current = *new Current;  // Never freed, so that tensors work while statics are destroyed.
  const std::lock_guard lock(current.mutex);
  if (!current.arena || current.arena->max_concurrency() != threads)
    current.arena = std::make_shared<tbb::task_arena>(threads);
  return current.arena;
}

}  // namespace

int core_count() {
  static const int cores = [] {
    const int claimed = jit::count_from_environment("WEFT_CORES");
    if (claimed == 0) return tbb::info::default_concurrency();
    // TBB starts no more workers than there are real cores, unless this lives.
    static const auto& allowance =
        *new tbb::global_control(tbb::global_control::max_allowed_parallelism, claimed);
    static_cast<void>(allowance);
    return claimed;
  }();
  return cores;
}

int threads_for(double cost) {
  const int limit = jit::thread_limit();
  if (limit == 1 || cost < least_parallel_cost) return 1;
  return limit == 0 ? core_count() : std::min(limit, core_count());
}

void parallel_for(std::int64_t count, double cost, FunctionRef<void(std::int64_t, std::int64_t)> work) {
  const int threads = threads_for(cost);
  if (threads == 1 || count < 2) return work(0, count);
  using Range = tbb::blocked_range<std::int64_t>;
  arena_of(threads)->execute([&] {
    // Without isolation, this thread could pick up another caller's work while it waits for its own.
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(Range(0, count), [&](const Range& range) { work(range.begin(), range.end()); });
    });
  });
}

}  // namespace weft::cpu

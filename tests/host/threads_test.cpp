#include <malloc.h>
#include <omp.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_group.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "check.h"
#include "harness.h"
#include "tests/caches/limit.h"
#include "tests/host/fresh_process.h"
#include "tests/host/process_state.h"

using namespace weft;

namespace {

Tensor filled(const Shape& shape, float value) {
  std::size_t count = 1;
  for (const Dim& size : shape) count *= size.value();
  return tensor(std::vector<float>(count, value), shape);
}

// Each kind of work that threads share: kernels, products, convolutions and a sort.
bool large_work_is_right(int value = 1) {
  const Tensor x = filled({384, 384}, static_cast<float>(value));
  const Tensor product = matmul(x, x + 1);
  const Tensor image = conv2d(reshape(x, {1, 16, 96, 96}), ones({8, 16, 3, 3}));
  const Tensor sorted = sort(flip(arange(20'000, i32)));
  return all(product == 384 * value * (value + 1)).item<bool>() && all(image == 144 * value).item<bool>() &&
         all(sorted == arange(20'000, i32)).item<bool>();
}

std::string cores_of_cpu() {
  const auto properties = Device::cpu().properties();
  return std::map(properties.begin(), properties.end()).at("cores");
}

// What the threads of the soak have in common.
class SharedWork {
 public:
  // Does one of several things, and says whether the answer was right.
  bool step(testing::Random& random) {
    const int rows = random.between(0, 40);
    const int value = random.between(1, 3);
    const Tensor x = filled({rows, 64}, static_cast<float>(value));
    switch (random.below(6)) {
      case 0:
        return layer_(x, weights_, random.below(3)).item<int>() == rows * 64 * 128 * value;
      case 1:
        return fold([](const Tensor& total, const Tensor& row) { return total + row[0]; }, zeros({}), x)
                   .item<int>() == rows * value;
      case 2:
        return sum(filled({300'000 + rows}, 1) * value).item<int>() == (300'000 + rows) * value;
      case 3:
        return max(conv2d(filled({2, 8, 24, 24}, static_cast<float>(value)), filters_)).item<int>() ==
               72 * value;
      case 4:
        return fails(take(weights_, tensor({64 + rows})));
      default:
        return extend_and_read();
    }
  }

 private:
  static bool fails(const Tensor& x) {
    try {
      eval(x);
    } catch (const IndexError&) {
      return true;
    }
    return false;
  }

  // Other threads record on this tensor while it is pending, and may update it in place once it is not.
  bool extend_and_read() {
    std::unique_lock lock(mutex_);
    table_ = scatter_add(table_, 0, tensor({7}), tensor({1}));
    const Tensor table = table_;
    const int count = ++additions_;
    lock.unlock();
    eval(table);
    return table.data<int>()[7] == count;
  }

  static Tensor layer(const Tensor& x, const Tensor& weights, int /*part_of_the_key*/) {
    return sum(matmul(x, weights));
  }

  decltype(jit(&layer)) layer_ = jit(&layer);
  Tensor weights_ = filled({64, 64}, 2);
  Tensor filters_ = filled({8, 8, 3, 3}, 1);
  std::mutex mutex_;
  Tensor table_ = tensor(std::vector<int>(2048));
  int additions_ = 0;
};

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();
std::int64_t heap_in_use() { return static_cast<std::int64_t>(__sanitizer_get_current_allocated_bytes()); }
#else
std::int64_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}
#endif

}  // namespace

TEST_SUITE("threads") {
  TEST_CASE("eight threads under eviction give right answers in level memory") {
    using Clock = std::chrono::steady_clock;
    const auto end = Clock::now() + std::chrono::seconds(testing::setting("WEFT_SOAK_SECONDS", 0));
    const ScopedLimit plans(Cache::plans, 6);
    const ScopedLimit traces(Cache::traces, 2);
    const ScopedLimit pool(Cache::pool_bytes, 2 << 20);
    const ScopedLimit packed(Cache::packed_bytes, 17 << 10);
    SharedWork work;
    std::atomic<int> steps = 0;
    std::atomic<int> wrong = 0;
    const auto heap_after_round = [&](int round) {
      std::vector<std::jthread> threads;
      threads.reserve(8);
      for (int i = 0; i < 8; ++i) {
        threads.emplace_back([&, seed = 8 * round + i] {
          testing::Random random(seed);
          for (int step = 0; step < 12; ++step, ++steps) wrong += work.step(random) ? 0 : 1;
        });
      }
      threads.clear();
      forget_plans();
      return heap_in_use();
    };
    reset_stats();
    const std::int64_t warm = heap_after_round(0);
    std::int64_t most = warm;
    for (int round = 1; round < 3 || Clock::now() < end; ++round)
      most = std::max(most, heap_after_round(round));
    if (testing::setting("WEFT_SOAK_SECONDS", 0) > 0)
      MESSAGE(steps.load(), " steps, ", stats().compiles, " compiles; heap ", warm, " at first, at most ",
              most);
    CHECK(wrong == 0);
    CHECK(stats().compiles > 30);
    CHECK(cache_usage(Cache::code_bytes) == 0);
    // LLVM keeps a code generator for each compile that has run beside others.
    CHECK(most - warm < 8 << 20);
  }

  TEST_CASE("a limit of 1 starts no thread, and a higher one no more than it allows") {
    if (!is_fresh_process({"WEFT_CORES=4"})) return;
    set_threads(1);
    CHECK(large_work_is_right());
    CHECK(thread_count() == 1);
    set_threads(2);
    CHECK(large_work_is_right());
    CHECK(thread_count() == 2);
  }

  TEST_CASE("a process that is tied to one core starts no thread") {
    if (!is_fresh_process()) return;
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(large_work_is_right());
    CHECK(cores_of_cpu() == "1");
    CHECK(thread_count() == 1);
  }

  TEST_CASE("it works inside the host's TBB loops") {
    std::atomic<int> right = 0;
    tbb::parallel_for(1, 7, [&](int value) { right += large_work_is_right(value) ? 1 : 0; });
    CHECK(right == 6);
  }

  TEST_CASE("a TBB group that the host cancels takes no work away") {
    bool is_right = false;
    tbb::task_group group;
    group.run_and_wait([&] {
      group.cancel();
      is_right = large_work_is_right(7);
    });
    CHECK(is_right);
  }

  TEST_CASE("it works inside the host's OpenMP regions, and leaves their settings") {
    omp_set_num_threads(3);
    std::atomic<int> right = 0;
#pragma omp parallel
    right += large_work_is_right(1 + omp_get_thread_num()) ? 1 : 0;
    CHECK(right == 3);
    CHECK(large_work_is_right());
    CHECK(omp_get_max_threads() == 3);
  }

  TEST_CASE("it works before main and while statics are destroyed") {
    // Freed memory is overwritten, so that a library which reads its dead statics shows.
    testing::expect_outcome(testing::run_program({"env", "MALLOC_PERTURB_=165", STATIC_USER}), 0,
                            "before main: right\nmain: right\natexit: right\nlast: right\npending: 9900\n");
  }

  TEST_CASE("it works in a plugin that a C program loads and unloads") {
    testing::expect_outcome(testing::run_program({PLUGIN_HOST, STATIC_PLUGIN}), 0,
                            "before main: right\nlast: right\npending: 9900\n");
  }

  TEST_CASE("the child of a fork has threads only if its parent had started none") {
    if (!is_fresh_process({"WEFT_CORES=2"})) return;
    CHECK(status_of_child([] { return large_work_is_right() && thread_count() == 2; }) == 0);

    const auto twice = jit([](const Tensor& x) { return 2 * x; });
    const Tensor stored = twice(filled({1 << 20}, 1));
    const Tensor pending = max(stored + 1);
    CHECK(large_work_is_right());
    eval(stored);
    REQUIRE(thread_count() == 2);
    CHECK(status_of_child([&] {
            reset_stats();
            const bool is_warm = twice(stored).to_vector<float>().back() == 4 && stats().compiles == 0;
            return is_warm && pending.item<int>() == 3 && large_work_is_right(2) && thread_count() == 1;
          }) == 0);
    CHECK(pending.item<int>() == 3);
    CHECK(large_work_is_right(3));
  }
}

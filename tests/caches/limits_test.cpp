#include <malloc.h>

#include <latch>
#include <thread>

#include "check.h"
#include "tests/caches/limit.h"
#include "tests/lazy/blame.h"
#include "tests/support/standard_error.h"

using namespace weft;

namespace {

// A graph and a kernel of their own for each `number` below 1,024. The result is that number.
Tensor graph_number(int number) {
  Tensor x = tensor({0.F, 0.F});
  const Tensor one = tensor({1.F, 1.F});
  for (int bit = 9; bit >= 0; --bit) x = (number >> bit & 1) != 0 ? x + x + one : x + x;
  return x[0];
}

std::int64_t heap_bytes() { return static_cast<std::int64_t>(mallinfo2().uordblks); }

Tensor matrix_of(float value) { return tensor(std::vector<float>(64 * 64, value), {64, 64}); }

}  // namespace

TEST_SUITE("limits") {
  TEST_CASE("the plan that was used least recently goes") {
    forget_plans();
    const ScopedLimit limit(Cache::plans, 3);
    reset_stats();
    for (const int number : {1, 2, 3, 1, 4, 1, 3, 4}) expect(graph_number(number), {1.0 * number});
    CHECK(stats().compiles == 4);
    CHECK(cache_usage(Cache::plans) == 3);
    expect(graph_number(2), {2});
    CHECK(stats().compiles == 5);
  }

  TEST_CASE("code is freed with its plans, and its limit evicts them") {
    forget_plans();
    CHECK(cache_usage(Cache::code_bytes) == 0);
    eval(graph_number(0));
    const std::int64_t one_kernel = cache_usage(Cache::code_bytes);
    REQUIRE(one_kernel > 0);
    const ScopedLimit limit(Cache::code_bytes, 3 * one_kernel);
    for (int number = 1; number < 8; ++number) expect(graph_number(number), {1.0 * number});
    CHECK(cache_usage(Cache::code_bytes) <= 3 * one_kernel);
    CHECK(cache_usage(Cache::plans) == 3);
  }

  TEST_CASE("with no room in any cache, answers are still right") {
    const ScopedLimit plans(Cache::plans, 0);
    const ScopedLimit packed(Cache::packed_bytes, 0);
    const ScopedLimit pool(Cache::pool_bytes, 0);
    const Tensor weights = matrix_of(2);
    for (int i = 0; i < 2; ++i) expect(sum(matmul(ones({512, 64}), weights)), {512 * 64 * 128});
    for (const Cache cache : {Cache::plans, Cache::code_bytes, Cache::packed_bytes, Cache::pool_bytes})
      CHECK(cache_usage(cache) == 0);
  }

  TEST_CASE("memory is level over many graphs and many shapes") {
    const ScopedLimit limit(Cache::plans, 8);
    const auto work = [](int from, int to) {
      for (int number = from; number < to; ++number) {
        REQUIRE(graph_number(number).item<int>() == number);
        for (int n = 50 * number + 1; n <= 50 * number + 50; ++n)
          REQUIRE(sum(tensor(std::vector<float>(n, 1))).item<int>() == n);
      }
    };
    work(0, 60);
    const std::int64_t before = heap_bytes();
    work(60, 260);
    // One plan that stayed would take several times this share.
    CHECK(heap_bytes() - before < 200 * 512);
  }

  TEST_CASE("packed weights are evicted, and die with their tensor") {
    const Tensor x = ones({8, 64});
    std::vector<Tensor> weights{matrix_of(1), matrix_of(2), matrix_of(3)};
    const auto launches_for = [&](int i) {
      reset_stats();
      expect(matmul(x, weights[i]), std::vector<double>(8 * 64, 64 * (i + 1)));
      return stats().launches;
    };
    const ScopedLimit limit(Cache::packed_bytes, 2 * 64 * 64 * 4);
    const std::int64_t with_packing = launches_for(0);
    CHECK(launches_for(1) == with_packing);
    CHECK(launches_for(0) == with_packing - 1);
    CHECK(launches_for(2) == with_packing);
    CHECK(launches_for(0) == with_packing - 1);
    CHECK(launches_for(1) == with_packing);
    CHECK(cache_usage(Cache::packed_bytes) == 2 * 64 * 64 * 4);
    weights.clear();
    CHECK(cache_usage(Cache::packed_bytes) == 0);
  }

  TEST_CASE("a lower limit empties the pool at once") {
    eval(arange(1 << 20) * 2);
    CHECK(cache_usage(Cache::pool_bytes) >= 4 << 20);
    const ScopedLimit limit(Cache::pool_bytes, 1 << 20);
    CHECK(cache_usage(Cache::pool_bytes) <= 1 << 20);
  }

  TEST_CASE("a tensor a little larger than the last takes its block") {
    {
      const ScopedLimit empty(Cache::pool_bytes, 0);
    }
    eval(arange(70'000) * 2);
    const std::int64_t one_block = cache_usage(Cache::pool_bytes);
    CHECK(one_block > 0);
    eval(arange(75'000) * 2);
    CHECK(cache_usage(Cache::pool_bytes) == one_block);
  }

  TEST_CASE("threads that miss on one key compile once") {
    forget_plans();
    reset_stats();
    std::latch start(6);
    std::vector<int> results(6);
    {
      std::vector<std::jthread> threads;
      threads.reserve(results.size());
      for (int& result : results) {
        threads.emplace_back([&] {
          const Tensor pending = graph_number(777);
          start.arrive_and_wait();
          result = pending.item<int>();
        });
      }
    }
    CHECK(results == std::vector(6, 777));
    CHECK(stats().compiles == 1);
    CHECK(stats().kernels_built == 1);
  }

  TEST_CASE("a plan may be evicted while other threads run it") {
    const ScopedLimit limit(Cache::plans, 1);
    std::vector<int> totals(3);
    {
      std::vector<std::jthread> threads;
      threads.reserve(3);
      for (int i = 0; i < 3; ++i) {
        threads.emplace_back([&, i] {
          for (int round = 0; round < 10; ++round) totals[i] += graph_number(i + round % 2).item<int>();
        });
      }
    }
    CHECK(totals == std::vector{5, 15, 25});
  }

  TEST_CASE("past its bound a function drops its oldest trace, and warns once") {
    const ScopedLimit limit(Cache::traces, 4);
    std::function<Tensor(int)> call;
    std::string culprit;
    SUBCASE("a plain value") {
      call = [f = jit([](const Tensor& x, int k) { return x * k; })](int k) { return f(tensor(1), k); };
      culprit = "the plain value arguments.1 changed";
    }
    SUBCASE("a size that is read") {
      call = [f = jit([](Scalar one, const Tensor& x) { return tensor(x.shape(0).value()) * one; })](int k) {
        return f(1, ones({k}));
      };
      culprit = "is axis 0 of arguments.1";
    }
    const std::int64_t before = cache_usage(Cache::traces);
    const std::string told = testing::standard_error_of([&] {
      for (int k = 1; k <= 12; ++k) CHECK(call(k).item<int>() == k);
    });
    CHECK(std::ranges::count(told, '\n') == 1);
    CHECK_MESSAGE(told.starts_with("weft: limits_test.cpp:"), told);
    CHECK_MESSAGE(told.find(culprit) != std::string::npos, told);
    CHECK(cache_usage(Cache::traces) == before + 4);
    reset_stats();
    for (const int k : {9, 10, 11, 12}) call(k);
    CHECK(stats().traces == 0);
    call(8);
    CHECK(stats().traces == 1);
    call = nullptr;
    CHECK(cache_usage(Cache::traces) == before);
  }

  TEST_CASE("a bad limit is refused") {
    expect_blame<ValueError>([] { set_cache_limit(Cache::plans, -1); }, "set_cache_limit", "not -1");
  }
}

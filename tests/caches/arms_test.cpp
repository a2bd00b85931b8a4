// A plan with symbols has an arm for each range of sizes that repays one.
#include <doctest/doctest.h>
#include <weft/weft.h>

#include <functional>
#include <future>

#include "tests/caches/limit.h"
#include "tests/jit/plan_support.h"
#include "tests/support/standard_error.h"

namespace weft::planned {
namespace {

Tensor marked_data(const Shape& shape, int axis, Device device = Device::cpu()) {
  return dynamic(whole_numbers(shape, device), axis, "n");
}

Tensor squared_lengths(std::int64_t width, Device device = Device::cpu()) {
  return sum(square(marked_data({4000, width}, 1, device)), 1);
}

bool has_own_arm(const Tensor& result) { return dump(result, Stage::plan).starts_with("// The arm where"); }

TEST_SUITE("arms") {
  TEST_CASE("a marked 3 runs the kernels of a constant 3") {
    const Tensor points = whole_numbers({20'000, 3}), mix = whole_numbers({3, 3});
    using Mark = std::function<Tensor(const Tensor&, int)>;
    const std::vector<std::function<Tensor(const Mark&)>> programs{
        [&](const Mark& mark) { return softmax(mark(points, 1)); },
        [&](const Mark& mark) { return transpose(mark(points, 1)); },
        [&](const Mark& mark) { return matmul(mark(points, 1), mark(mark(mix, 0), 1)); },
        [&](const Mark& mark) {
          const Tensor a = mark(mark(mix, 0), 1), xs = mark(points, 1);
          return fold([&](const Tensor& h, const Tensor& x) { return tanh(matmul(a, h) + x); }, xs[0], xs);
        }};
    for (const auto& program : programs) {
      forget_plans();
      const Tensor marked = program([](const Tensor& x, int axis) { return dynamic(x, axis, "n"); });
      const Tensor constant = program([](const Tensor& x, int /*axis*/) { return x; });
      CHECK(occurrences(dump(marked, Stage::kernels), "size") == 0);
      CHECK(dump(marked, Stage::assembly) == dump(constant, Stage::assembly));
      CHECK(cost_of(marked).compiles == 1);
      forget_plans();
      CHECK(marked.to_vector<float>() == constant.to_vector<float>());
    }
  }

  TEST_CASE("an arm is built when first needed, and is neither a trace nor a compile") {
    forget_plans();
    const auto lengths = jit([](const Tensor& x) { return sum(square(x), 1); });
    eval(lengths(marked_data({20'000, 100}, 1)));
    const auto cost_at = [&](std::int64_t width) {
      return cost_of(lengths(marked_data({20'000, width}, 1)));
    };
    const Stats first = cost_at(3);
    CHECK(first.kernels_built > 0);
    CHECK(first.compiles + first.traces == 0);
    CHECK(cost_at(3).kernels_built == 0);
    CHECK(cost_at(101).kernels_built == 0);
    CHECK(cache_usage(Cache::plans) == 1);
  }

  TEST_CASE("an unmarked size that changes gets arms too, also in a loop") {
    forget_plans();
    const auto last = [](std::int64_t width) {
      const Tensor xs = whole_numbers({5000, width});
      return fold([](const Tensor& h, const Tensor& x) { return maximum(h, x) - max(x); }, xs[0], xs);
    };
    eval(last(2));
    CHECK(cost_of(last(5)).compiles == 1);
    const Stats third = cost_of(last(12));
    CHECK(third.compiles == 0);
    CHECK(third.kernels_built > 0);
  }

  TEST_CASE("every arm is right") {
    for (const std::int64_t width : {3, 0, 1, 8, 9, 16, 17})
      check_against_reference([&](Device device) { return std::vector{squared_lengths(width, device)}; });
    for (const std::int64_t length : {2047, 40'000, 5})
      check_against_reference([&](Device device) {
        const Tensor x = marked_data({2, length}, 1, device);
        return std::vector{floor_divide(x - max(x, 1, keepdims), 2)};
      });
  }

  TEST_CASE("an arm does not rely on sizes that were equal when it was built") {
    const auto scaled = jit([](const Tensor& points, const Tensor& gains, const Tensor& rows) {
      return std::vector{sum(square(points), 1), slice(gains, 0, 0, gains.shape(0) / 100) * rows};
    });
    for (const auto& [width, rows] : {std::pair{70, 5}, {3, 1}, {3, 5}})
      check_against_reference([&](Device device) {
        return scaled(marked_data({4000, width}, 1, device), marked_data({150}, 0, device),
                      marked_data({rows}, 0, device));
      });
  }

  TEST_CASE("the bits of a call do not depend on the calls before it") {
    const auto totals = [](std::int64_t width) {
      return sum(exp(marked_data({3000, width}, 1) * 0.37), 1).to_vector<float>();
    };
    forget_plans();
    const auto cold = std::pair{totals(7), totals(70)};
    forget_plans();
    for (const std::int64_t width : {2100, 12}) totals(width);
    CHECK(totals(70) == cold.second);
    CHECK(totals(7) == cold.first);
  }

  TEST_CASE("a long row is planned as long") {
    const auto plan_at = [](std::int64_t length) {
      return dump(softmax(dynamic(data({256, length}), 1, "n")), Stage::plan);
    };
    CHECK(occurrences(plan_at(1000), "// The arm") == 0);
    CHECK(occurrences(plan_at(40'000), "is 32768 to 524287.") == 1);
  }

  TEST_CASE("no arm is built where it would not repay") {
    const Tensor weights = data({256, 256});
    CHECK_FALSE(has_own_arm(tanh(marked_data({3}, 0))));
    for (const std::int64_t length : {1, 3, 20}) {
      const Tensor x = marked_data({length, 256}, 0), hidden = tanh(matmul(x, weights));
      CHECK_FALSE(has_own_arm(matmul(attention(hidden, x, x), weights)));
    }
  }

  TEST_CASE("an offset makes no arms") {
    const auto window = jit([](const Tensor& x, const Dim& at) { return exp(slice(x, 1, at, at + 4)); });
    const Tensor x = data({5000, 100});
    for (const int start : {0, 1}) eval(window(x, start));
    reset_stats();
    for (const int start : {2, 3, 30}) eval(window(x, start));
    CHECK(stats().kernels_built == 0);
  }

  TEST_CASE("a sweep builds few arms") {
    forget_plans();
    reset_stats();
    for (std::int64_t width = 1; width <= 512; ++width) eval(sum(dynamic(data({1000, width}), 1, "n"), 1));
    CHECK(stats().compiles == 1);
    CHECK(stats().kernels_built <= 10);
  }

  TEST_CASE("a plan has at most 64 arms, and then its first serves") {
    forget_plans();
    int planned = 0;
    for (int sizes = 0; sizes < 81; ++sizes) {
      const std::int64_t a = 1 + sizes % 3, b = 1 + sizes / 3 % 3, c = 1 + sizes / 9 % 3, d = 1 + sizes / 27;
      const auto total = [](std::int64_t width) { return sum(dynamic(data({20'000, width}), 1, "n"), 1); };
      const Tensor y = total(a) + total(b) + total(c) + total(d);
      planned += cost_of(y).kernels_built > 0 ? 1 : 0;
      CHECK(y.data<float>().back() == static_cast<float>(a + b + c + d) / 2);
    }
    CHECK(planned == 63);
  }

  TEST_CASE("under NoCompiles the first arm serves every size") {
    forget_plans();
    eval(squared_lengths(3));
    {
      const NoCompiles ban;
      reset_stats();
      for (const std::int64_t width : {3, 0, 5, 12, 70})
        check_against_reference([&](Device device) { return std::vector{squared_lengths(width, device)}; });
      CHECK(stats().kernels_built == 0);
    }
    CHECK(cost_of(squared_lengths(5)).kernels_built > 0);
  }

  TEST_CASE("threads that need one arm build it once") {
    forget_plans();
    eval(squared_lengths(100));
    const std::vector<float> wanted = squared_lengths(3, Device::reference()).to_vector<float>();
    reset_stats();
    std::vector<std::future<std::vector<float>>> results(4);
    for (auto& result : results)
      result = std::async(std::launch::async, [] { return squared_lengths(3).to_vector<float>(); });
    for (auto& result : results) CHECK(result.get() == wanted);
    CHECK(stats().kernels_built == 1);
  }

  TEST_CASE("arms count against the limit on code") {
    forget_plans();
    eval(squared_lengths(100));
    const std::int64_t one_arm = cache_usage(Cache::code_bytes);
    const ScopedLimit limit(Cache::code_bytes, one_arm);
    check_against_reference([&](Device device) { return std::vector{squared_lengths(3, device)}; });
    CHECK(cache_usage(Cache::code_bytes) <= one_arm);
  }

  TEST_CASE("the log and the plan say which arm") {
    forget_plans();
    eval(squared_lengths(100));
    CHECK(dump(squared_lengths(12), Stage::plan)
              .starts_with("// The arm where axis 1 of the input f32[4000,n] is 9 to 16.\n"));
    setenv("WEFT_LOG", "compile", 1);
    const std::string log = testing::standard_error_of([] { eval(squared_lengths(3)); });
    unsetenv("WEFT_LOG");
    CHECK(occurrences(log, "because it needs an arm where axis 1 of the input f32[4000,n] is 3\n") == 1);
  }
}

}  // namespace
}  // namespace weft::planned

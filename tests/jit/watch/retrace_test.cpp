#include "tests/jit/watch/checking.h"
#include "tests/support/check.h"

namespace weft::watched {
namespace {

template <class F>
Jitted<F> frozen(F function) {
  return transforms::jit(std::move(function), Captures::frozen);
}

TEST_SUITE("WEFT_CHECK=retrace") {
  TEST_CASE("a function whose captures keep their values is traced on every call, and compiles no more") {
    const Checking checking("retrace");
    int calls = 0;
    const std::vector<float> table{1, 2};
    const auto f = frozen([&](const Tensor& x, const Scalar& gain) {
      ++calls;
      return std::pair{x * gain + sum(tensor(table)), x.shape(0) + 1};
    });
    reset_stats();
    for (int n = 2; n < 7; ++n)
      expect(f(dynamic(tensor(std::vector<float>(n, 1)), 0, "n"), 2.0).first, std::vector<double>(n, 5));
    CHECK(calls == 5);
    CHECK(stats().compiles == 1);
  }

  TEST_CASE("a stale number") {
    const Checking checking("retrace");
    double rate = 0.5;
    const auto step = [&](const Tensor& total, const Tensor& x) { return total + x * rate; };
    const std::string where = line_at(-1);
    const auto f = frozen([&](const Tensor& xs) { return fold(step, zeros({}), xs); });
    expect(f(ones({4})), {2});
    rate = 0.25;
    expect_part(finding_of([&] { f(ones({4})); }), where + " was 0.5 when it was traced, and is now 0.25");
    rate = 0.5;
    expect(f(ones({4})), {2});
  }

  TEST_CASE("a stale tensor, or stale borrowed memory") {
    const Checking checking("retrace");
    Tensor weights = tensor({1.F, 2.F, 3.F});
    const auto f = frozen([&](const Tensor& x) { return x + sum(exp(weights)); });
    const std::string reader = "that exp at " + line_at(-1) + " reads";
    const auto call = [&] { f(zeros({})); };
    call();
    weights = tensor({1.F, 2.F, 3.F});
    CHECK(finding_of(call).empty());
    weights = weights * tensor({1.F, 1.F, 2.F});
    expect_part(finding_of(call),
                "element 2 of the f32[3] " + reader + " was 3 when it was traced, and is now 6");
    weights = tensor({1.F, 2.F});
    expect_part(finding_of(call), reader + " was f32[3] when it was traced, and is now f32[2]");

    std::vector<float> memory{1, 2};
    const Tensor live = borrow(memory.data(), {2});
    const auto g = frozen([&](const Tensor& x) { return x + live; });
    g(zeros({2}));
    memory[1] = 7;
    expect_part(finding_of([&] { g(zeros({2})); }), "was 2 when it was traced, and is now 7");
  }

  TEST_CASE("a stale choice, size, guard or result") {
    const Checking checking("retrace");
    int setting = 2;
    const auto stale = [&](auto function) {
      const auto f = frozen(function);
      const auto call = [&] { f(dynamic(tensor({1.F, 2.F, 3.F, 4.F}), 0, "n")); };
      setting = 2;
      call();
      CHECK(finding_of(call).empty());
      setting = 3;
      return finding_of(call);
    };
    expect_part(stale([&](const Tensor& x) { return setting == 2 ? exp(x) : log(x); }),
                "where it now records log");
    expect_part(stale([&](const Tensor& x) { return setting == 2 ? exp(x) : log(exp(x)); }),
                "it now also records log");
    expect_part(stale([&](const Tensor& x) { return sum(x) + arange(setting); }), "a size in arange");
    expect_part(stale([&](const Tensor& x) { return x.shape(0) > setting ? exp(x) : x; }),
                "what it assumes of its sizes");
    expect_part(stale([&](const Tensor& x) { return std::pair{exp(x), Dim(setting)}; }),
                "what it returns beside tensors was 2");
  }
}

}  // namespace
}  // namespace weft::watched

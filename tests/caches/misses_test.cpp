#include <cstdlib>
#include <future>
#include <regex>

#include "check.h"
#include "tests/caches/limit.h"
#include "tests/lazy/blame.h"
#include "tests/support/standard_error.h"

using namespace weft;

namespace {

std::string log_of(const std::function<void()>& action) {
  setenv("WEFT_LOG", "compile", 1);
  std::string log = testing::standard_error_of(action);
  unsetenv("WEFT_LOG");
  return log;
}

void expect_log(const std::function<void()>& action, const std::string& cause) {
  const std::string log = log_of(action);
  CHECK_MESSAGE(log.find(cause) != std::string::npos, log);
}

Tensor floats(int count) { return tensor(std::vector<float>(count, 1)); }

}  // namespace

TEST_SUITE("misses") {
  TEST_CASE("the log gives the line, the time and the cause of a compile, and nothing for a hit") {
    forget_plans();
    const auto scaled = [](int count, double by) { return [=] { eval(floats(count) * by); }; };
    const std::string first = log_of(scaled(3, 0.5));
    const std::regex line(R"(weft: misses_test.cpp:\d+: eval: \d+\.\d ms for the compile of 2 ops ending in )"
                          R"(multiply at misses_test.cpp:\d+, because the graph is new.*\n)");
    CHECK_MESSAGE(std::regex_match(first, line), first);
    CHECK(log_of(scaled(3, 0.5)).empty());
    expect_log(scaled(4, 0.5), "axis 0 of the input f32[4] changed from 3 to 4");
    expect_log(scaled(5, 0.25), "changed from 0.5 to 0.25");
    CHECK(log_of(scaled(6, 7)).empty());
    CHECK(testing::standard_error_of([] { eval(exp(floats(2))); }).empty());
  }

  TEST_CASE("the log looks inside a jitted function") {
    const auto f = jit([](const Tensor& x) { return tanh(exp(-x)); });
    expect_log([&] { eval(f(floats(2))); }, "3 ops ending in tanh at misses_test.cpp:");
    const auto same = jit([](const Tensor& x) { return x; });
    expect(same(floats(2)), {1, 1});
  }

  TEST_CASE("the log names the argument or the guard that called for a trace") {
    using Named = std::map<std::string, Tensor>;
    const auto f = jit([](const Named& in, bool twice) {
      const Tensor& x = in.at("x");
      return x.shape(0) > 4 && twice ? x + x : x;
    });
    const auto call = [&](const Named& in, bool twice = false) { return [=] { f(in, twice); }; };
    expect_log(call({{"x", floats(2)}}), "the trace of this function, because it has no trace yet");
    expect_log(call({{"x", floats(3)}}), R"(axis 0 of arguments.0["x"] changed from 2 to 3)");
    expect_log(call({{"x", floats(9)}}),
               R"(the guard n0 <= 4 failed, where n0 is axis 0 of arguments.0["x"], now 9)");
    expect_log(call({{"x", floats(9)}}, true), "the plain value arguments.1 changed");
    expect_log(call({{"x", tensor({1})}}),
               R"(arguments.0["x"] changed from f32 of rank 1 on cpu to i32 of rank 1)");
    expect_log(call({{"x", floats(2)}, {"y", floats(2)}}),
               "arguments.0 changed from a map of 1 to a map of 2");
  }

  TEST_CASE("a bad WEFT_LOG is named") {
    forget_plans();
    setenv("WEFT_LOG", "all", 1);
    expect_blame<ValueError>([] { eval(-floats(2)); }, "eval", R"(WEFT_LOG must be "compile")");
    unsetenv("WEFT_LOG");
  }

  TEST_CASE("NoCompiles refuses what is not warm, and loses nothing") {
    forget_plans();
    const auto total = jit([](const Tensor& x) { return sum(x); });
    expect(total(dynamic(floats(2), 0, "n")), {2});
    expect(floats(2) + 1, {2, 2});
    const Tensor cold = floats(3) + 1;
    {
      const NoCompiles ban;
      {
        const NoCompiles nested;
      }
      expect(total(dynamic(floats(70), 0, "n")), {70});
      expect(floats(2) + 1, {2, 2});
      expect_blame<CompileError>([&] { eval(cold); }, "eval", "changed from 2 to 3");
      CHECK_THROWS_WITH_AS(total(tensor({1})), doctest::Contains("arguments.0 changed"), CompileError);
    }
    expect(cold, {2, 2, 2});
    expect(total(tensor({1, 2})), {3});
  }

  TEST_CASE("a long chain under NoCompiles throws instead of growing for ever") {
    forget_plans();
    Tensor x = floats(1);
    int added = 0;
    {
      const NoCompiles ban;
      const auto add_many = [&] {
        for (; added < 5000; ++added) x += 1;
      };
      CHECK_THROWS_AS(add_many(), CompileError);
    }
    expect(x, {1.0 + added});
  }

  TEST_CASE("threads that read one warm tensor at once need no compile") {
    const Tensor x = floats(2);
    eval(-x);
    const NoCompiles ban;
    std::vector<Tensor> pending(20'000);
    for (Tensor& negated : pending) negated = -x;
    const auto read_all = [&] {
      float total = 0;
      for (const Tensor& negated : pending) total += negated.data<float>()[0];
      return total;
    };
    std::future<float> other = std::async(std::launch::async, read_all);
    CHECK(read_all() == -20'000);
    CHECK(other.get() == -20'000);
  }

  TEST_CASE("a state that starts without data shares the trace of one that has some") {
    const auto step = jit([](const Tensor& state, const Tensor& x) { return state + x; });
    reset_stats();
    expect(step(step(zeros({2}), floats(2)), floats(2)), {2, 2});
    CHECK(stats().traces == 1);
  }
}

#include <functional>

#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

double global_gain = 1;

Tensor amplify(const Tensor& x) { return x * global_gain; }

struct Model {
  Tensor weight = tensor({0.f, 0.f});
  double rate = 0.25;

  [[nodiscard]] Tensor step(const Tensor& target) const {
    return weight - rate * grad([&](const Tensor& w) { return sum(square(w - target)); })(weight);
  }
};

}  // namespace

TEST_SUITE("captures") {
  TEST_CASE("jit gives what the function would give") {
    Tensor weight = tensor(1.f);
    double rate = 1;
    const auto scaled = jit([&](const Tensor& x) { return x * weight; });
    const auto stepped = jit([&](const Tensor& x) { return x * (2 * rate); });
    const auto amplified = jit(amplify);
    const Tensor x = ones({2});
    eval(scaled(x), stepped(x), amplified(x));
    weight = tensor(5.f);
    rate = 5;
    global_gain = 3;
    expect(scaled(x), {5, 5});
    expect(stepped(x), {10, 10});
    expect(amplified(x), {3, 3});
  }

  TEST_CASE("a pending call keeps the values that it saw") {
    Tensor weight;
    int offset = 0;
    const auto f = jit([&](const Tensor& x) { return x * weight + offset; });
    std::vector<Tensor> results;
    for (; offset < 5; ++offset) {
      weight = tensor({offset});
      results.push_back(f(tensor({10})));
    }
    expect(concatenate(results), {0, 11, 22, 33, 44});
  }

  TEST_CASE("a training loop learns through this, and compiles no more once it is warm") {
    Model model;
    const auto step = jit([&model](const Tensor& target) { return model.step(target); });
    const Tensor target = tensor({8.f, -8.f});
    double want = 0;
    const auto train = [&](int steps) {
      for (int i = 0; i < steps; ++i) {
        eval(model.weight = step(target));
        want -= model.rate * 2 * (want - 8);
        model.rate *= 0.9;
      }
    };
    reset_stats();
    train(2);
    const NoCompiles warm;
    train(20);
    expect(model.weight, {want, -want}, 1e-6);
    CHECK(stats().traces == 2);
    CHECK_COUNT(stats().compiles == 2);
  }

  TEST_CASE("a number that keeps changing costs one compile, wherever it is used") {
    double rate = 0;
    const Tensor x = tensor({1.f, 2.f});
    const auto add = [&](const Tensor& c, const Tensor& v) { return c + v * rate; };
    const std::vector<std::function<Tensor(const Tensor&)>> functions{
        [&](const Tensor& v) { return v * full({2}, rate); },
        [&](const Tensor& v) { return v.to(bf16) * (rate * 12.5) + pow(v, rate - 20); },
        [&](const Tensor& v) { return fold(add, zeros({}), v); },
        [&](const Tensor& v) { return cond(v[0] > 0, [&] { return v * rate; }, [&] { return v; }); },
        [&](const Tensor& v) {
          return while_loop([&](const Tensor& c) { return c < rate; }, [](const Tensor& c) { return c + 1; },
                            v[0]);
        },
        [&](const Tensor& v) {
          return associative_scan([&](Tensor a, Tensor b) { return a + b + rate; }, v);
        },
        [&](const Tensor& v) { return grad([&](const Tensor& w) { return fold(add, w[0], w); })(v); },
        [&](const Tensor& v) { return jvp([&](const Tensor& w) { return w * rate; }, v, v).second; },
        [&](const Tensor& v) { return vjp([&](const Tensor& w) { return w * rate; }, v).second(v); },
        [&](const Tensor& v) { return vmap([&](const Tensor& w) { return w * rate; })(v); },
        [&](const Tensor& v) { return v + tensor(std::vector{static_cast<float>(rate)}); },
        [&](const Tensor& v) { return v + sum(arange(static_cast<int>(rate))); },
    };
    for (const auto& function : functions) {
      INFO("function ", &function - functions.data());
      std::vector<std::vector<double>> want;
      for (int i = 20; i < 26; ++i, rate = i) want.push_back((rate = i, function(x).to_vector<double>()));
      const auto jitted = jit(function);
      reset_stats();
      for (int i = 20; i < 26; ++i) expect((rate = i, jitted(x)), want[i - 20]);
      CHECK(stats().traces <= 2);
      CHECK_COUNT(stats().compiles <= 2);
    }
  }

  TEST_CASE("a captured tensor may grow") {
    Tensor seen = tensor({1.f});
    const auto f = jit([&](const Tensor& x) { return std::pair{sum(seen) * x, seen.shape(0)}; });
    reset_stats();
    for (int n = 1; n < 30; ++n) {
      seen = tensor(std::vector<float>(n, 1));
      const auto [total, length] = f(tensor({2.f}));
      expect(total, {2.0 * n});
      CHECK(length == n);
    }
    CHECK_COUNT(stats().compiles == 2);
  }

  TEST_CASE("a choice that alternates finds its graphs again") {
    bool is_training = true;
    int threshold = 2;
    const auto f = jit([&](const Tensor& x) {
      const Tensor y = is_training ? exp(x) : x * 2;
      return x.shape(0) > threshold ? sum(y) : -sum(y);
    });
    reset_stats();
    for (int round = 0; round < 12; ++round) {
      is_training = round % 2 == 0;
      threshold = round % 3 == 0 ? 2 : 9 + round;
      const int n = 3 + round;
      expect(f(dynamic(tensor(std::vector<float>(n)), 0, "n")),
             {(is_training ? n : 0) * (n > threshold ? 1. : -1.)});
    }
    CHECK(stats().traces <= 6);
  }

  TEST_CASE("captures that coincide in one call need not in the next") {
    Tensor a = tensor({1});
    Tensor b = a;
    const auto f = jit([&](const Tensor& x) { return x * a + b; });
    expect(f(tensor({10})), {11});
    b = tensor({5});
    expect(f(tensor({10})), {15});
    a = b;
    expect(f(tensor({10})), {55});
  }

  TEST_CASE("the function runs once for each call, and may read or change what it captures") {
    int calls = 0;
    Tensor weight = tensor({1.f});
    Tensor count = tensor({0});
    const auto f = jit([&](const Tensor& x) {
      count = count + 1;
      return x * (weight * 2).item<float>() + ++calls + count;
    });
    for (int i = 1; i < 6; ++i) {
      weight = tensor({static_cast<float>(i)});
      expect(f(tensor({100.f})), {202.0 * i});
    }
    expect(count, {5});
  }

  TEST_CASE("a value that is made once inside the function stays what it was") {
    Tensor weight = tensor({1});
    std::optional<Tensor> first;
    const auto f = jit([&](const Tensor& x) {
      const Tensor doubled = weight * 2;
      if (!first) first = doubled;
      return x + doubled + *first;
    });
    for (const int w : {1, 5, 7}) {
      weight = tensor({w});
      expect(f(tensor({0})), {2.0 * w + 2});
    }
  }

  TEST_CASE("a value of an earlier call's body is refused") {
    std::optional<Tensor> previous;
    const auto f = jit([&](const Tensor& x) {
      const Tensor y = x * 2;
      const Tensor result = y + previous.value_or(y);
      previous = y;
      return result;
    });
    expect(f(tensor({1})), {4});
    CHECK_THROWS_WITH_AS(f(tensor({2})), doctest::Contains("used outside"), TraceError);
  }

  TEST_CASE("a size or an integer that the function keeps has the value of its own call") {
    Dim seen = 0;
    Scalar time = 0;
    const auto f = jit([&](const Tensor& x, Scalar step) {
      seen += x.shape(0);
      time += step;
      return sum(x) + seen + time * 100;
    });
    for (int total = 0; const int n : {2, 3, 5, 7}) {
      expect(f(dynamic(zeros({n}, i32), 0, "n"), n), {101.0 * (total += n)});
      CHECK(seen == total);
    }
  }

  TEST_CASE("a captured tensor of rank 0 may change under a ban") {
    Tensor weight = tensor(1.f);
    const auto f = jit([&](const Tensor& x) { return x * weight; });
    expect(f(tensor({2.f})), {2});
    const NoCompiles warm;
    weight = tensor(5.f);
    expect(f(tensor({2.f})), {10});
  }

  TEST_CASE("a call that throws spoils no later one") {
    Tensor weight = tensor({1, 2});
    const auto f = jit([&](const Tensor& x) { return x * 2 + weight; });
    expect(f(tensor({1, 1})), {3, 4});
    weight = tensor({1, 2, 3});
    CHECK_THROWS_AS(f(tensor({1, 1})), ShapeError);
    weight = tensor({5, 6});
    const NoCompiles warm;
    expect(f(tensor({1, 1})), {7, 8});
  }

  TEST_CASE("a matching call at other sizes counts no trace") {
    Tensor weight = tensor({1.f});
    const auto f = jit([&](const Tensor& x) { return sum(x[Range{1}] * weight) + x.shape(0); });
    const auto call = [&](int n) { return f(dynamic(tensor(std::vector<float>(n, 1)), 0, "n")); };
    expect(call(3), {5});
    const NoCompiles warm;
    weight = tensor({3.f});
    for (const int n : {9, 4, 40}) expect(call(n), {4.0 * n - 3});
  }

  TEST_CASE("zeros warm a function up, and a ban names the number that changed") {
    double rate = 0.5;
    const auto f = jit([&](const Tensor& x) { return x * rate; });
    const Tensor dummy = zeros({2});
    eval(dummy);
    eval(f(dummy));
    {
      const NoCompiles warm;
      expect(f(tensor({2.f, 4.f})), {1, 2});
      rate = 0.25;
      CHECK_THROWS_WITH_AS(f(dummy), doctest::Contains("changed from 0.5 to 0.25"), CompileError);
    }
    expect(f(tensor({2.f, 4.f})), {0.5, 1});
  }

  TEST_CASE("frozen captures are read when the function is traced") {
    std::vector<int> host{100};
    const Tensor borrowed = borrow(host.data(), {1});
    Tensor pending = tensor({1}) * 10;
    int calls = 0;
    const auto f = jit([&](Tensor x) { return ++calls, x + pending + borrowed; }, Captures::frozen);
    const Tensor first = f(tensor({1}));
    CHECK(pending.is_evaluated());
    pending = tensor({0});
    host[0] = 0;
    expect(first, {111});
    expect(f(tensor({2})), {112});
    CHECK(calls == 1);
  }

  // NOLINTBEGIN(bugprone-use-after-move, clang-analyzer-cplusplus.Move, performance-move-const-arg)
  TEST_CASE("what has been moved from works or throws") {
    using Function = std::function<Tensor(const Tensor&)>;
    const Function twice = [](const Tensor& x) { return sum(x * 2); };
    const Tensor x = tensor({{1.f, 2.f}});
    const auto moved_from = [](auto object) {  // NOLINT(*-unnecessary-value-param)
      const auto other = std::move(object);
      return [object](const auto&... arguments) { return object(arguments...); };
    };
    expect(moved_from(jit(twice))(x), {6});
    expect(moved_from(jit(twice, Captures::frozen))(x), {6});
    expect(moved_from(grad(twice))(x), {2, 2});
    expect(moved_from(value_and_grad(twice))(x).first, {6});
    expect(moved_from(vmap(twice, {.in_axes = {1}}))(x), {2, 4});
    expect(moved_from(vjp(twice, x).second)(tensor(1.f)), {2, 2});
    const std::function rule = [](const Tensor&, const Tensor&, const Tensor& v) { return v; };
    expect(grad(moved_from(custom_gradient(twice, rule)))(x), {1, 2});
    const auto program = Program::trace([](const Program::Named& named) { return named; }, {{"x", x}});
    expect(moved_from(program)(Program::Named{{"x", x}}).at("x"), {1, 2});

    Dim size = dynamic(x, 1, "n").shape(1);
    const Dim other_size = std::move(size);
    CHECK(size == other_size);
    rng::Key key = rng::key(1);
    const rng::Key other_key = std::move(key);
    CHECK_THROWS_AS(rng::uniform(key, {1}), ValueError);
  }
  // NOLINTEND(bugprone-use-after-move, clang-analyzer-cplusplus.Move, performance-move-const-arg)
}

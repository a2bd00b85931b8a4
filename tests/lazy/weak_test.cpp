#include <numbers>

#include "check.h"

using namespace weft;
using std::pair;

namespace {

// Checks the digits that `weak` has beside f64.
void expect_digits(const Tensor& weak, const std::vector<double>& want, double tolerance = 1e-15,
                   std::source_location caller = std::source_location::current()) {
  expect(tensor(1.0) * weak, want, tolerance, caller);
}

Tensor tenth() { return full({}, 0.1); }

}  // namespace

TEST_SUITE("weak types") {
  TEST_CASE("a number keeps its value beside halves") {
    expect(tensor({0.125f}, f16) * 131072.f, {16384});
    expect(tensor({0.f}, f16) * 100000, {0});
    const Tensor x = full({70000}, 0.5f, f16);
    expect(sum(x) / x.size(), {0.5}, 2e-3);
    expect(tensor({1024.f}, f16) * 1e-8, {172 * 0x1p-24});
    expect(tensor({256.f}, bf16) - 257, {-1});
    expect(stack({tensor(2048.f, f16) < 2049, tensor(inf, f16) > 1e5, 2049 > tensor(2048.f, f16)}),
           {1, 1, 1});
    expect(pow(tensor({-1.f}, f16), 2049), {-1});
    expect(jit([](const Tensor& v, Scalar s) { return v * s; })(tensor({0.125f}, f16), 131072.f), {16384});
    CHECK((tensor({1.f}, f16) * 1e5).dtype() == f16);
  }

  TEST_CASE("numbers and made tensors keep their digits in f64 code") {
    expect_digits(linspace(0.0, 1.0, 11)[1], {0.1});
    expect_digits(full({}, std::numbers::pi), {std::numbers::pi});
    expect_digits((arange(2) / 3)[1], {1.0 / 3});
    expect_digits(eye(1) / 3 + ones({1}) * 0.1 + zeros_like(ones({1})), {1.0 / 3 + 0.1});
    expect_digits(sqrt(arange(2, 3)), {std::numbers::sqrt2});
    expect_digits(where(tensor(true), 0.1f, 0.5f) / 3, {double{0.1f} / 3});
    expect_digits(tenth() * (arange(1, 2) * 0.3), {0.03});
    expect_digits(mean(cumsum(full({3}, 0.1), 0)), {0.2});
    expect_digits(one_hot(tensor({0}), 1) * 0.9 + 0.05, {0.95});
    expect(tenth().to(f64), {0.1});
    expect(concatenate({tensor({1.0}), full({1}, 0.1)}), {1, 0.1});
    expect(matmul(tensor({{1.0}}), full({1, 1}, 0.1)), {0.1});
    CHECK(tenth().dtype() == f32);
  }

  TEST_CASE("a named type, and tensor(...), are never weak") {
    for (const Tensor& named :
         {tensor(0.1f), full({}, 0.1, f32), tenth().to(f32), (tenth() * 1).to(f32),
          full_like(tensor(1.f), 0.1), tenth() * tensor(1.f), linspace(0.1, 1, 2, f32)[0]})
      expect_digits(named, {double{0.1f}}, 0);
    CHECK((tensor(1.0) * tensor({1.f})).dtype() == f64);
    expect_digits(tensor({1}) / 3, {double{1.f / 3}}, 0);
  }

  TEST_CASE("a double literal does not widen f32 code") {
    const Tensor x = tensor({-1.f, 1.f});
    for (const Tensor& weak : {where(x > 0, 1.0, 0.5), (x > 0) * 0.5, sin(arange(2) * 0.01)}) {
      CHECK(weak.dtype() == f64);
      for (const Tensor& result :
           {x * weak, matmul(x, weak), concatenate({weak, x}), where(x > 0, weak, x)}) {
        CHECK(result.dtype() == f32);
        CHECK(dump(result, Stage::traced).find("f64") == std::string::npos);
      }
    }
    const Tensor wave = fold([](const Tensor& level, const Tensor& t) { return level + sin(t * 0.01); },
                             tensor(0.f), arange(3));
    expect(wave, {std::sin(0.01) + std::sin(0.02)}, 1e-7);
    CHECK(dump(wave + 0, Stage::traced).find("f64") == std::string::npos);
  }

  TEST_CASE("nothing weak is computed in halves") {
    const Tensor small = tensor({0x1p-10f}, f16);
    const Tensor product = small * (arange(100'001, 100'002) * 3.0 - 200'000);
    CHECK(product.dtype() == f32);
    expect(product, {100'003.0 / 1024});
    Tensor count = zeros({});
    for (int i = 0; i < 3; ++i) count += tensor(i == 0 ? 2048 : 1, f16);
    expect(count, {2050});
    CHECK(scatter_add(tensor({0.f}, f16), 0, tensor({0}), ones({1})).dtype() == f16);
    expect(small * arange(131'072, 131'073), {128});
    expect(matmul(small, full({1}, 131072)), {128});
    const Tensor total =
        fold([](const Tensor& c, const Tensor& x) { return c + x; }, zeros({}), ones({3000}, f16));
    expect(total, {3000});
  }

  TEST_CASE("no result depends on what was evaluated first") {
    for (const bool evaluates : {false, true}) {
      const auto maybe = [&](const Tensor& x) { return evaluates ? (eval(x), x) : x; };
      Tensor x = maybe(linspace(0, 1, 4));
      x = maybe(dynamic(maybe(x * 0.1), 0, "n"));
      x = maybe(maybe(x.to(Device::reference())).to(default_device()) + maybe(tenth()));
      x = maybe(where(maybe(tensor({true, true, true, false})), x, 0.7));
      expect_digits(x, {0.1, 0.1 + 0.1 / 3, 0.1 + 0.2 / 3, 0.7});
      CHECK((tensor(1.f) * maybe(where(tensor(true), 0.1, 0.2))).dtype() == f32);
    }
  }

  TEST_CASE("a formula that works in f64 reads a weak f32 itself, and its twin reads the twin") {
    Tensor u = linspace(0.1, 0.2, 3);
    Tensor wide = linspace(0.1, 0.2, 3, f64);
    for (int i = 0; i < 40; ++i) {  // Chaos takes the two far apart.
      u = 3.9 * u * (1 - u);
      wide = 3.9 * wide * (1 - wide);
    }
    const auto summary = [](const Tensor& x) { return stack({mean(x), var(x), prod(x), cumsum(x, 0)[2]}); };
    expect(summary(u), summary(tensor(u.to_vector<float>())).to_vector<double>(), 1e-6);
    expect_digits(summary(u), summary(wide).to_vector<double>(), 1e-7);
  }

  TEST_CASE("a weak value that is read inside jit keeps its digits") {
    const Tensor grid = linspace(0, 1, 11);
    const auto f = jit([&](const Tensor& x) {
      const Tensor y = grid * 0.3;
      eval(y);
      return (x * y)[1] + (tensor(1.0) * (grid * 0.7))[1].item<double>();
    });
    for (int call = 0; call < 3; ++call) expect(f(tensor(1.0)), {0.1}, 1e-15);
  }

  TEST_CASE("weakness survives more ops than a graph or a recipe may hold") {
    const auto step = jit([](const Tensor& x) { return x + 0.1; });
    Tensor unread = zeros({});
    Tensor read = zeros({});
    for (int i = 0; i < 5000; ++i) {
      unread = unread + 0.1;
      eval(read = step(read));
    }
    expect_digits(stack({unread, read}), {500, 500}, 1e-12);
  }

  TEST_CASE("a warm loop on weak values compiles nothing") {
    Tensor time = zeros({});
    const auto advance = [&](int steps) {
      for (int i = 0; i < steps; ++i) eval(time = time + 0.1);
    };
    advance(2);
    {
      const NoCompiles warm;
      advance(4998);
    }
    expect_digits(time, {500}, 1e-12);
  }

  TEST_CASE("a small weak result does not keep large data alive") {
    auto owner = std::make_shared<std::vector<float>>(100'000, 1.f);
    const std::weak_ptr<std::vector<float>> watched = owner;
    const Tensor share = mean(where(unchanging(borrow(owner->data(), {100'000}, owner)) > 0, 0.1f, 0.f));
    owner.reset();
    eval(share);
    CHECK(watched.expired());
    expect_digits(share, {double{0.1f}}, 1e-11);
  }

  TEST_CASE("weakness survives loops and branches") {
    const auto add = [](const Tensor& c, const Tensor& x) { return c + x; };
    const Tensor tenths = full({3}, 0.1);
    expect_digits(fold(add, tenth(), tenths), {0.4});
    expect_digits(scan([](Tensor c, Tensor t) { return pair{c, c * t}; }, tenth(), arange(3)).second,
                  {0, 0.1, 0.2});
    expect_digits(associative_scan(add, tenths), {0.1, 0.2, 0.3});
    expect_digits(cond(tensor(true), tenth, [] { return ones({}); }), {0.1});
    expect_digits(while_loop([](Tensor c) { return c < 0.35; }, [](Tensor c) { return c + 0.1; }, tenth()),
                  {0.4});
    expect_digits(vmap([](const Tensor& x) { return x / 3; })(ones({1})), {1.0 / 3});

    const Tensor wide = tensor({1.0, 1.0, 1.0});
    const auto weigh = [](const Tensor& c, const pair<Tensor, Tensor>& x) { return c + x.first * x.second; };
    expect(fold(weigh, tensor(0.0), pair{wide, tenths}), {0.3}, 1e-15);
    const auto drift = [](const pair<Tensor, Tensor>& c, const Tensor& x) {
      return pair{c.first + 0.1, c.second + x * c.first};
    };
    expect(fold(drift, pair{zeros({}), tensor(0.0)}, wide).second, {0.3}, 1e-15);
    expect(vmap([](const Tensor& a, const Tensor& b) { return a * b; })(wide, tenths), {0.1, 0.1, 0.1});
  }

  TEST_CASE("a weak carry or branch takes the type that it meets") {
    int calls = 0;
    const auto add = [&](const Tensor& c, const Tensor& x) { return ++calls, c + x; };
    CHECK(fold(add, zeros({}), tensor({1.f})).dtype() == f32);
    CHECK(calls == 1);
    expect(fold(add, tenth(), tensor({1.0})), {1.1}, 1e-15);
    expect(fold([](Tensor, Tensor) { return tenth(); }, tensor(1.0), arange(1)), {0.1});
    expect(cond(tensor(false), [] { return tensor(1.0); }, tenth), {0.1});
    const Tensor step = tensor(1.0);
    expect(while_loop([](Tensor c) { return c < 2; }, [&](Tensor c) { return c + step; }, tenth()), {2.1},
           1e-15);
    CHECK(fold(add, where(tensor(true), 1.0, 0.0), tensor({1.f})).dtype() == f32);
  }

  TEST_CASE("weakness survives jit") {
    for (const Captures captures : {Captures::live, Captures::frozen}) {
      const Tensor grid = linspace(0, 1, 11);
      const auto third = jit([](const Tensor& x) { return pair{x / 3, tensor(1.f) * x}; }, captures);
      const auto times = jit([](const Tensor& a, const Tensor& b) { return a * (b + 0); }, captures);
      const auto inside =
          jit([&](const Tensor& x) { return x * (grid[1] + tenth()) + x * grid[3]; }, captures);
      const auto scaled = jit([](Scalar s) { return ones({}) * (s / 3); }, captures);
      for (int call = 0; call < 3; ++call) {
        const auto [weak, named] = third(tenth());
        eval(weak);
        expect_digits(weak, {0.1 / 3});
        expect_digits(named, {double{0.1f}});
        expect_digits(third(tensor(1.f)).first, {double{1.f / 3}});
        expect(times(tensor(1.0), tenth()), {0.1});
        expect(times(tensor(1.0), tensor(0.1f)), {double{0.1f}});
        expect(inside(tensor(1.0)), {0.5}, 1e-15);
        expect_digits(scaled(1.0), {1.0 / 3});
      }
    }
  }

  TEST_CASE("a weak argument and a named one share a trace where that makes no difference") {
    const auto step = jit([](const Tensor& state, const Tensor& x) { return state * 0.5 + x; });
    reset_stats();
    Tensor state = zeros({1});
    for (int i = 0; i < 3; ++i) eval(state = step(state, tensor({1.f})));
    expect(state, {1.75});
    CHECK(stats().traces == 1);
  }

  TEST_CASE("a derivative of f64 code at a weak point is f64") {
    const Tensor one = tensor(1.0);
    const auto f = [&](const Tensor& x) { return one * x * x; };
    expect(grad(f)(tenth()), {0.2}, 1e-15);
    expect(jvp(f, one, tenth()).second, {0.2}, 1e-15);
    expect(vjp(f, one).second(tenth()), {0.2}, 1e-15);
    expect(grad([](const Tensor& x) { return x * tenth(); })(one), {0.1}, 1e-15);
  }

  TEST_CASE("linspace hits the whole numbers on its grid") {
    expect(linspace(100, 0, 13, i64)[9], {25});
    for (int count = 2; count < 40; ++count) {
      std::vector<double> want(count);
      for (int i = 0; i < count; ++i) want[i] = std::floor(100 - 100.0 * i / (count - 1));
      expect(linspace(100, 0, count, i32), want);
    }
    expect(linspace(-1e308, 1e308, 3, f64), {-1e308, 0, 1e308});
  }

  TEST_CASE("an integer exponent keeps its parity") {
    expect(pow(tensor(-1.f), 16777217), {-1});
    expect(pow(tensor(-1.0), (std::int64_t{1} << 53) + 1), {-1});
    expect(pow(tensor({-1.f, -1.f, -1.f, 1.f, -0.f}),
               tensor({16777217, -16777219, 16777218, 16777217, -16777217})),
           {-1, -1, 1, 1, -inf});
    expect(pow(tensor({-1.f}, bf16), tensor({257})), {-1});
    expect(jit([](const Tensor& x, Scalar n) { return pow(x, n); })(tensor(-1.f), 16777217), {-1});
  }
}

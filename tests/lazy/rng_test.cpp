// The seeds are fixed. Each statistical bound is 4.5 deviations, or a test's level of 1e-5 or less.
#include <numbers>

#include "check.h"
#include "tests/lazy/blame.h"
#include "tests/support/harness.h"

using namespace weft;
using std::pair;

namespace {

using Words = std::vector<std::uint64_t>;

constexpr int sample_size = 1 << 16;

Words words_of(const rng::Key& key) { return key.bits.to_vector<std::uint64_t>(); }

// The chance that a standard normal number lies above `x`.
double upper_tail(double x) { return std::erfc(x / std::numbers::sqrt2) / 2; }

// Kolmogorov and Smirnov's test.
void expect_distribution(const Tensor& sample, double (*share_below)(double)) {
  std::vector<double> sorted = sample.to_vector<double>();
  std::ranges::sort(sorted);
  const auto count = static_cast<double>(sorted.size());
  double distance = 0;
  double rank = 0;
  for (const double x : sorted)
    distance = std::max(distance, std::abs(share_below(x) - (rank++ + 0.5) / count));
  CHECK(distance * std::sqrt(count) < 2.5);
}

void expect_hits(double hits, double trials, double chance) {
  INFO(hits, " hits in ", trials, " trials with a chance of ", chance);
  CHECK(std::abs(hits - trials * chance) <= 4.5 * std::sqrt(trials * chance * (1 - chance)));
}

// For two samples of standard normal numbers.
void expect_uncorrelated(const Tensor& a, const Tensor& b) {
  CHECK(std::abs(sum(a * b).item<double>()) < 4.5 * std::sqrt(a.size().value()));
}

}  // namespace

TEST_SUITE("rng") {
  TEST_CASE("the generator gives the known answers of Random123 for threefry2x32 with 20 rounds") {
    const rng::Key keys{tensor(Words{0, 0xffffffff'ffffffff, 0x13198a2e'03707344})};
    const Tensor counters = tensor(Words{0, 0xffffffff'ffffffff, 0x243f6a88'85a308d3});
    CHECK(words_of(rng::fold_in(keys, counters)) ==
          Words{0x6b200159'99ba4efe, 0x1cb996fc'bb002be7, 0xc4923a9c'483df7a0});
    CHECK(words_of(rng::fold_in(rng::key(0xffffffff'ffffffff), -1)) == Words{0x1cb996fc'bb002be7});
  }

  TEST_CASE("keys, uniform and bernoulli give what JAX 0.10 does") {
    const rng::Key key = rng::key((std::uint64_t{1} << 40) + 42);
    const Words three{0x87da7b9ccd41a214, 0x44cd014a978c7416, 0xc0e28731bd983e8d};
    CHECK(words_of(rng::split(key, 3)) == three);
    CHECK(words_of(rng::split(key).first) == Words{three[0]});
    CHECK(words_of(rng::split(key).second) == Words{three[1]});
    CHECK(words_of(rng::fold_in(key, 1000)) == Words{0xa6f88c4ba614a53d});
    expect(rng::uniform(key, {2, 2}), {0x1.2a6f6p-2, 0x1.a682e8p-1, 0x1.f5eaep-2, 0x1.8dadp-2});
    expect(rng::uniform(key, {2}, f64), {0x1.0fb4f7399a834p-1, 0x1.1334052a5e31cp-2});
    expect(rng::bernoulli(key, 0.5f, {8}), {1, 0, 1, 1, 1, 1, 1, 0});
  }

  TEST_CASE("an element depends only on its key and its position") {
    const rng::Key key = rng::key(1);
    const std::vector<double> flat = rng::normal(key, {30}).to_vector<double>();
    expect(rng::normal(key, {2, 5, 3}), flat);
    expect(rng::normal(key, {}), {flat[0]});
    const Tensor batch = rng::normal(rng::split(key, 3), {2, 4});
    CHECK(batch.shape() == Shape{3, 2, 4});
    expect(batch[2], rng::normal(rng::fold_in(key, 2), {2, 4}).to_vector<double>());
  }

  TEST_CASE("a loop draws the same stream as code outside it") {
    const rng::Key key = rng::key(2);
    const Shape shape{19, 2};
    const std::vector<double> want = rng::normal(rng::split(key, 4), shape).to_vector<double>();
    const auto from_key = [&](Tensor total, const rng::Key& own) {
      return pair{total + rng::normal(own, shape), rng::normal(own, shape)};
    };
    expect(scan(from_key, zeros(shape), rng::split(key, 4)).second, want);
    const auto from_step = [&](Tensor total, Tensor t) { return from_key(total, rng::fold_in(key, t)); };
    expect(scan(from_step, zeros(shape), arange(4)).second, want);

    const auto from_carry = [&](const rng::Key& carried, const Tensor&) {
      const auto [next, own] = rng::split(carried);
      return pair{next, rng::uniform(own, shape)};
    };
    const Tensor second = from_carry(rng::split(key).first, {}).second;
    expect(scan(from_carry, key, arange(2)).second[1], second.to_vector<double>());
  }

  TEST_CASE("the threads of the CPU draw the same as the interpreter") {
    const auto draw = [](Device device) {
      const testing::OnDevice scope(device);
      return rng::uniform(rng::key(3), {300, 333}).to_vector<double>();
    };
    CHECK(draw(Device::cpu()) == draw(Device::reference()));
  }

  TEST_CASE("one compile and one kernel serve every seed and every marked size") {
    for (const DType dtype : {f32, f64}) {
      reset_stats();
      for (const int n : {1, 50, 7}) {
        const Tensor x = dynamic(tensor(std::vector<float>(n * 3), {n, 3}), 0, "n");
        eval(x + 0.5 * rng::normal(rng::key(n), x.shape(), dtype));
      }
      CHECK_COUNT(stats().compiles == 1);
      CHECK_COUNT(stats().launches == 3);
    }
  }

  TEST_CASE("uniform is uniform, and never 1") {
    for (const DType dtype : {f32, f64}) {
      expect_distribution(rng::uniform(rng::key(4), {sample_size}, dtype), [](double x) { return x; });
    }
    for (const auto& [dtype, spacing] : {pair{f16, 0x1p-10}, pair{bf16, 0x1p-7}}) {
      const Tensor sample = rng::uniform(rng::key(5), {sample_size / 4}, dtype);
      expect(stack({min(sample), max(sample)}), {0, 1 - spacing});
    }
  }

  TEST_CASE("normal is normal, and neighbours in a stream or among keys are uncorrelated") {
    for (const DType dtype : {f32, f64}) {
      const Tensor sample = rng::normal(rng::key(6), {sample_size}, dtype);
      expect_distribution(sample, [](double x) { return upper_tail(-x); });
      expect_uncorrelated(sample, roll(sample, 1));
      expect_uncorrelated(sample, rng::normal(rng::key(7), {sample_size}, dtype));
    }
    const Tensor by_key = rng::normal(rng::split(rng::key(8), sample_size / 4), {2});
    expect_uncorrelated(by_key, roll(by_key, 1, 0));
  }

  TEST_CASE("normal has the right tails") {
    // The interpreter would take minutes over a sample this large.
    const testing::OnDevice scope(Device::cpu());
    constexpr int trials = 1 << 23;
    for (const DType dtype : {f32, f64}) {
      const Tensor sample = rng::normal(rng::key(9), {trials}, dtype);
      eval(sample);
      for (const double x : {3.0, 4.0, 4.5}) {
        expect_hits(sum(sample > x).item<double>(), trials, upper_tail(x));
        expect_hits(sum(sample < -x).item<double>(), trials, upper_tail(x));
      }
    }
  }

  TEST_CASE("bernoulli keeps to each probability") {
    const std::vector<double> chances{0, 0.01, 0.3, 1};
    const Tensor flips = rng::bernoulli(rng::key(10), tensor(chances), {sample_size / 4, 4});
    const std::vector<double> hits = sum(flips, 0).to_vector<double>();
    for (std::size_t i = 0; i < chances.size(); ++i) expect_hits(hits[i], sample_size / 4.0, chances[i]);
    expect(rng::bernoulli(rng::key(10), tensor({{0.f, 1.f}})), {0, 1});
  }

  TEST_CASE("categorical keeps to the softmax, and never draws a logit of minus infinity") {
    const std::vector<double> chances{0, 0.02, 0.28, 0.7};
    constexpr int trials = sample_size / 4;
    for (const DType dtype : {f32, f64}) {
      const Tensor logits = (log(tensor(chances)) + 100).to(dtype);
      const Tensor by_row =
          rng::categorical(rng::key(11), broadcast_to(unsqueeze(logits, 1), {4, trials}), 0);
      const Tensor by_key = rng::categorical(rng::split(rng::key(12), trials), logits, 0);
      for (const Tensor& drawn : {by_row, by_key}) {
        const std::vector<double> hits = sum(one_hot(drawn, 4), 0).to_vector<double>();
        for (std::size_t i = 0; i < chances.size(); ++i) expect_hits(hits[i], trials, chances[i]);
      }
    }
  }

  TEST_CASE("bernoulli is right within one step of uniform") {
    // Probabilities a quarter of a step above each draw: comparing with uniform would make all of them true.
    const rng::Key key = rng::key(13);
    for (const auto& [dtype, step] : {std::pair{f32, 0x1p-23}, {f64, 0x1p-52}}) {
      const Tensor drawn = rng::uniform(key, {sample_size}, dtype);
      const Tensor is_exact = drawn < 0.5;
      const Tensor flips = rng::bernoulli(key, drawn + step / 4);
      expect_hits(sum(flips & is_exact).item<double>(), sum(is_exact).item<double>(), 0.25);
      expect(sum(rng::bernoulli(key, drawn)), {0});
      expect(sum(rng::bernoulli(key, drawn + step)), {sample_size});
    }
  }

  TEST_CASE("categorical follows softmax wherever the logits lie") {
    const auto expect_share = [](const Tensor& logits, double chance) {
      const Tensor drawn = rng::categorical(rng::key(5), broadcast_to(logits, {4096, 3}));
      expect(min(drawn), {1});
      expect_hits(sum(drawn == 2).item<double>(), 4096, chance);
    };
    const double one_above = 1 / (1 + std::exp(-1));
    expect_share(tensor({-inf, 1e7f, 1e7f + 1}), one_above);
    expect_share(tensor({-inf, -3e38f, -3e38f}), 0.5);
    expect_share(tensor({0.f, inf, inf}), 0.5);
    expect_share(tensor({-1e300, 1e300, 1e300}), 0.5);
    expect_share(tensor({-6e4f, 6e4f, 6e4f}, f16), 0.5);
    expect_share(tensor({0, 1 << 30, (1 << 30) + 1}), one_above);
  }

  TEST_CASE("arguments that do not fit are named") {
    const rng::Key key = rng::key(0);
    expect_blame<TypeError>([&] { rng::uniform(key, {2}, i32); }, "uniform", "floats, not i32");
    expect_blame<TypeError>([&] { rng::normal({ones({2}, u32)}, {2}); }, "normal",
                            "must be u64, but is u32[2]");
    expect_blame<ShapeError>([&] { rng::normal(key, {-1}); }, "normal", "negative");
    expect_blame<ValueError>([&] { rng::split(rng::Key{}); }, "split", "empty");
    expect_blame<ValueError>([&] { rng::split(key, -1); }, "split", "negative");
    expect_blame<TypeError>([&] { rng::fold_in(key, 0.5); }, "fold_in", "must be an integer");
    expect_blame<ShapeError>([&] { rng::bernoulli(key, ones({3}), {2}); }, "bernoulli", "f32[3]");
    expect_blame<ShapeError>([&] { rng::categorical(key, ones({2, 0})); }, "categorical", "[2,0]");
  }
}

// The keys are fixed. Each statistical bound is 4.5 deviations, or a test's level of 1e-5.
#include <doctest/doctest.h>
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <tuple>
#include <vector>

#include "tests/lazy/blame.h"
#include "tests/support/harness.h"

namespace weft::testing::distributions {
namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr std::int64_t draws = 1 << 15;
const double root_of_draws = std::sqrt(static_cast<double>(draws));

using Numbers = std::vector<double>;

Tensor evaluated(const Tensor& x) {
  eval(x);
  return x;
}

// Each parameter gets a row of draws. Their number is a symbol, so that other parameters need no compile.
Tensor column(const Numbers& parameters, DType dtype = f64) {
  return dynamic(evaluated(unsqueeze(tensor(parameters).to(dtype), 1)), 0, "rows");
}
Shape rows_for(const Tensor& parameters) { return {parameters.shape(0), draws}; }

// `function` of vectors of f64, for which one compile serves the whole file.
template <class... Operands>
Tensor by_element(Tensor (*function)(const Operands&...),
                  const std::array<Tensor, sizeof...(Operands)>& operands) {
  Tensor zero = zeros({}, f64);
  for (const Tensor& x : operands) zero = zero + zeros(evaluated(x).shape(), f64);
  const auto flat = [&](const Tensor& x) { return dynamic(tensor((x + zero).to_vector<double>()), 0, "n"); };
  const Tensor values = std::apply([&](const auto&... x) { return function(flat(x)...); }, operands);
  return reshape(evaluated(values), zero.shape());
}

// Kolmogorov and Smirnov's test of each row, which the distribution function has made uniform.
void expect_uniform(const Tensor& shares) {
  Numbers all = shares.to_vector<double>();
  REQUIRE(std::ranges::none_of(all, [](double share) { return std::isnan(share); }));
  for (auto row = all.begin(); row != all.end(); row += draws) {
    std::sort(row, row + draws);
    double distance = 0;
    for (int i = 0; i < draws; ++i) distance = std::max(distance, std::abs(row[i] - (i + 0.5) / draws));
    CHECK_MESSAGE(distance * root_of_draws < 2.5, "row ", (row - all.begin()) / draws);
  }
}

// The same for counts, each spread evenly over its step of the distribution function.
void expect_steps(const Tensor& counts, const std::function<Tensor(const Tensor&)>& share_below) {
  const Tensor k = evaluated(counts).to(f64);
  const Tensor from = share_below(k);
  expect_uniform(from + (share_below(k + 1) - from) * rng::uniform(rng::key(99), k.shape(), f64));
}

// Each row's mean is `want`, to within what its deviation explains.
void expect_mean(const Tensor& sample, const Operand& want) {
  const Tensor x = evaluated(sample).to(f64);
  const Tensor score = (mean(x, -1, keepdims) - want) / stddev(x, -1, keepdims) * root_of_draws;
  for (const double deviations : score.to_vector<double>()) CHECK(std::abs(deviations) < 4.5);
}

bool holds(const Tensor& flags) { return all(flags).item<bool>(); }

Tensor slopes_of(const std::function<Tensor(const Tensor&)>& f, const Tensor& x) {
  return grad([&](const Tensor& at) { return sum(f(at)); })(x);
}

}  // namespace

TEST_SUITE("distributions") {
  TEST_CASE("exponential") {
    for (const DType dtype : {f32, f64}) {
      const Tensor x = rng::exponential(rng::key(1), {4, draws}, dtype);
      expect_uniform(-expm1(-x));
      CHECK(holds(x > 0));
    }
  }

  TEST_CASE("gamma, from tiny parameters to huge ones") {
    for (const DType dtype : {f32, f64}) {
      const Tensor a = column({0.1, 0.5, 0.999, 1, 1.5, 4, 100, 1e4, dtype == f32 ? 1e8 : 1e24}, dtype);
      expect_uniform(by_element(gammainc, {a, rng::gamma(rng::key(2), a, rows_for(a))}));
    }
    const Tensor tiny = column({1e-30, 1e-8, 1e-4}, f32);
    expect_uniform(exp(tiny * evaluated(rng::loggamma(rng::key(3), tiny, rows_for(tiny)))));
  }

  TEST_CASE("a draw from gamma keeps its quantile as the parameter moves") {
    const auto draw = [](const Tensor& at) { return rng::gamma(rng::key(5), at); };
    expect_mean(slopes_of(draw, broadcast_to(column({0.02, 0.5, 1, 3, 200, 1e6}, f32), {6, draws})), 1);

    const OnDevice scope(Device::reference());
    const Tensor a = broadcast_to(tensor({0.05, 0.5, 1.0, 3.0, 200.0, 1e9}), {4, 6});
    const auto [x, slope] = jvp(draw, a, ones_like(a));
    const Tensor curvature = slopes_of([&](const Tensor& at) { return slopes_of(draw, at); }, a);
    const Tensor step = minimum(square(a), sqrt(a)) * 1e-4;
    const Tensor moved = x + step * (slope + step * curvature / 2);
    CHECK(holds(abs(gammainc(a + step, moved) - gammainc(a, x)) < 2e-11));
    const auto logarithm = [](const Tensor& at) { return rng::loggamma(rng::key(5), at); };
    CHECK(holds(isclose(slopes_of(logarithm, a), slope / x, 1e-9, 0)));
    CHECK(holds(isfinite(slopes_of(draw, tensor({0.F, 1e-30F, 1e-3F, 1e12F, 1e30F})))));
  }

  TEST_CASE("beta and Dirichlet") {
    const Tensor a = column({0.5, 0.1, 1, 2, 300, 1e6, 0.7}, f32);
    const Tensor b = column({0.5, 2, 1, 5, 0.9, 3e6, 1e12}, f32);
    expect_uniform(by_element(betainc, {a, b, rng::beta(rng::key(7), a, b, rows_for(a))}));
    const Tensor tiny = column({1e-38, 1e-20, 1e-4}, f32);
    expect_mean(rng::beta(rng::key(8), tiny, column({3e-38, 3e-20, 3e-4}, f32), rows_for(tiny)), 0.25);

    const Tensor varied = column({0.3, 4}, f32);
    const auto draw = [](const Tensor& at) { return rng::beta(rng::key(12), at, 2); };
    expect_mean(slopes_of(draw, broadcast_to(varied, rows_for(varied))), 2 / square(varied + 2));

    const Tensor alpha = tensor({0.2F, 1.F, 6.8F});
    const Tensor parts = unsqueeze(alpha, 1);
    const Tensor shares = evaluated(rng::dirichlet(rng::key(9), alpha, {draws}));
    expect_uniform(by_element(betainc, {parts, 8 - parts, transpose(shares)}));
    CHECK(holds(isclose(sum(shares, 1), 1)));
    expect_mean(transpose(evaluated(rng::dirichlet(rng::key(10), evaluated(alpha * 1e-37), {draws}))),
                parts / 8);
  }

  TEST_CASE("Student") {
    const Tensor df = column({0.3, 1, 2.5, 30, 1e6}, f32);
    const Tensor x = evaluated(rng::t(rng::key(13), df, rows_for(df))).to(f64);
    const Tensor tail = by_element(betainc, {df / 2, tensor(0.5), df / (df + square(x))}) / 2;
    expect_uniform(where(x < 0, tail, 1 - tail));
    const Tensor limit = column({inf}, f32);
    expect_uniform(ndtr(evaluated(rng::t(rng::key(14), limit, rows_for(limit)))));
  }

  TEST_CASE("parameters at the ends of their domains, and outside") {
    const OnDevice scope(Device::reference());
    const rng::Key key = rng::key(4);
    const auto expect = [](const Tensor& got, const Numbers& want) {
      CHECK_MESSAGE(holds(isclose(got, tensor(want), 1e-9, 0, true)), got);
    };
    expect(rng::gamma(key, tensor({0.0, inf, 1e300, -1.0, nan, -inf})), {0, inf, 1e300, nan, nan, nan});
    expect(rng::beta(key, tensor({-1.0, 0.0, nan, 0.0, 2.0}), tensor({1.0, 0.0, 1.0, 2.0, 0.0})),
           {nan, nan, nan, 0, 1});
    expect(rng::t(key, tensor({0.0, -2.0, nan, -inf})), {nan, nan, nan, nan});
    expect(rng::truncated_normal(key, tensor({2.0, 1e30, 1.0, nan}), tensor({2.0, inf, 0.0, 1.0})),
           {2, 1e30, nan, nan});
    const Tensor rates = tensor({0.0, 1e-300, 1e300, -1.0, nan, inf});
    expect(rng::poisson(key, rates, {}, f64), {0, 0, 1e300, nan, nan, nan});
    expect(rng::poisson(key, rates, {}, i8), {0, 0, 127, -1, -1, -1});
    expect(rng::binomial(key, tensor({0.0, 7.5, 7.0, 1e300, -1.0, 7.0, 7.0, inf}),
                         tensor({0.5, 1.0, 0.0, 0.3, 0.5, 1.5, nan, 0.5}), {}, f64),
           {0, 7, 0, 3e299, nan, nan, nan, nan});
  }

  TEST_CASE("the truncated normal distribution, also far out and between close bounds") {
    for (const DType dtype : {f32, f64}) {
      const Tensor lower = column({-inf, -2, -0.1, 0, 1, 3, 8, 10.9, 11.1, 34, 36, 36, 100}, dtype);
      const Tensor upper = column({inf, 2, 5, 1e-5, 1.003, inf, 8.1, inf, inf, inf, inf, 36.01, 101}, dtype);
      const auto share_above = [&](const Tensor& x) {
        return -expm1(log_ndtr(-x.to(f64)) - log_ndtr(-lower.to(f64)));
      };
      for (const int side : {1, -1}) {
        const Tensor from = side > 0 ? lower : -upper;
        const Tensor to = side > 0 ? upper : -lower;
        const Tensor x =
            evaluated(rng::truncated_normal(rng::key(16), evaluated(from), evaluated(to), rows_for(lower))) *
            side;
        CHECK(holds((lower < x) & (x < upper)));
        expect_uniform(share_above(x) / share_above(upper));
      }
      expect_uniform(rng::truncated_normal(rng::key(17), 0, 1e-30, {draws}, dtype) * 1e30);
    }
    // The mean above a bound is the hazard rate h there, whose derivative is h (h - bound).
    const Tensor bounds = column({-1, 2, 50});
    const Tensor hazard = std::sqrt(2 / std::numbers::pi) / erfcx(bounds / std::numbers::sqrt2);
    expect_mean(slopes_of([](const Tensor& at) { return rng::truncated_normal(rng::key(19), at, inf); },
                          broadcast_to(bounds, rows_for(bounds))),
                hazard * (hazard - bounds));
  }

  TEST_CASE("the multivariate normal distribution") {
    const Tensor centre = tensor({1.0, -2.0});
    const Tensor covariance = tensor({{4.0, 1.0}, {1.0, 0.5}});
    for (const auto method : {rng::Factorisation::cholesky, rng::Factorisation::eigh}) {
      const Tensor x =
          rng::multivariate_normal(rng::key(20), centre, covariance, {draws}, f64, method) - centre;
      expect_uniform(ndtr(select(x, 1, 0) / 2));
      expect_mean(reshape(transpose(outer(x, x), {1, 2, 0}), {4, draws}), reshape(covariance, {4, 1}));
      const Tensor invalid = tensor({{1.0, 2.0}, {2.0, 1.0}});
      CHECK(
          any(isnan(rng::multivariate_normal(rng::key(21), centre, invalid, {}, f64, method))).item<bool>());
    }
    const Tensor twins = rng::multivariate_normal(rng::key(22), zeros({2}), ones({2, 2}), {100}, f64,
                                                  rng::Factorisation::eigh);
    CHECK(holds(abs(select(twins, 1, 0) - select(twins, 1, 1)) < 1e-6));
    const Tensor scales = reshape(tensor({1.0, 100.0}), {2, 1, 1});
    const Tensor batch = rng::multivariate_normal(rng::key(23), zeros({2}), scales * covariance, {draws, 2});
    expect_mean(transpose(square(select(batch, 2, 0))), column({4, 400}));
  }

  TEST_CASE("Poisson") {
    const Tensor rate = column({1e-3, 0.7, 5, 9.99, 10, 14, 100, 1e5, 1e15});
    expect_steps(rng::poisson(rng::key(24), rate, rows_for(rate)),
                 [&](const Tensor& k) { return 1 - by_element(gammainc, {k, rate}); });
  }

  TEST_CASE("binomial") {
    const Tensor n = column({1, 5, 19, 20, 40, 1000, 1000, 1e12, 1e12, 1e15});
    const Tensor p = column({0.3, 0.9, 0.5, 0.5, 0.7, 0.004, 0.98, 3e-12, 3e-11, 0.4});
    expect_steps(rng::binomial(rng::key(26), n, p, rows_for(n)),
                 [&](const Tensor& k) { return 1 - by_element(betainc, {k, n - k + 1, p}); });
  }

  TEST_CASE("integers are unbiased, also over most of a type's range") {
    const Tensor low = unsqueeze(tensor(std::vector<std::int64_t>{0, -3, 5, -(3L << 61)}), 1);
    const Tensor high = unsqueeze(tensor(std::vector<std::int64_t>{2, 4, 1000, 3L << 61}), 1);
    const Tensor x = rng::randint(rng::key(28), rows_for(low), low, high);
    CHECK(holds((low <= x) & (x < high)));
    expect_steps(x, [&](const Tensor& k) { return (k - low) / (high.to(f64) - low); });
    expect_steps(remainder(x[3], 3), [](const Tensor& k) { return k / 3; });
    expect_steps(rng::randint(rng::key(29), {draws}, 0, 256, u8), [](const Tensor& k) { return k / 256; });
    expect_uniform(rng::randint(rng::key(30), {draws}, 0, ~std::uint64_t{0}, u64).to(f64) * 0x1p-64);
    CHECK(rng::randint(rng::key(31), {}, tensor({4, 4}), tensor({4, 1})).to_vector<int>() ==
          std::vector{4, 4});
  }

  TEST_CASE("every permutation is equally likely") {
    const rng::Key keys = rng::split(rng::key(32), draws);
    const Tensor rows = broadcast_to(arange(3), {draws, 3});
    for (const Tensor& orders : {rng::permutation(keys, 3), rng::choice(keys, 3, {3}, {.replace = false}),
                                 rng::permutation(rng::key(33), rows, 1, {.independent = true})}) {
      CHECK(holds(sort(orders) == rows));
      const Tensor rank = select(orders, 1, 0) * 2 + (select(orders, 1, 1) > select(orders, 1, 2));
      expect_steps(rank, [](const Tensor& k) { return k / 6; });
    }
    const Tensor table = reshape(arange(10), {2, 5});
    const Tensor shuffled = rng::permutation(rng::split(rng::key(34), 3), table, 1);
    CHECK(holds(sort(shuffled) == table));
    CHECK(holds(select(shuffled, 1, 1) == select(shuffled, 1, 0) + 5));
  }

  TEST_CASE("choice follows its weights") {
    const Tensor p = tensor({0.0, 1.0, 0.0, 3.0, 6.0, 0.0});
    const auto expect_shares = [](const Tensor& picks, const Numbers& shares) {
      CHECK(holds(take(tensor(shares), picks) > 0));
      const Tensor below = pad(cumsum(tensor(shares), 0), 0, 1, 0);
      expect_steps(picks, [&](const Tensor& k) { return take(below, k.to(i64)); });
    };
    expect_shares(rng::choice(rng::key(35), 6, {draws}, {.p = p * 2e307}), {0, 0.1, 0, 0.3, 0.6, 0});
    expect_shares(rng::choice(rng::key(36), arange(4), {draws}), {0.25, 0.25, 0.25, 0.25});
    const Tensor pairs = rng::choice(rng::split(rng::key(37), draws), 6, {2}, {.replace = false, .p = p});
    expect_shares(select(pairs, 1, 0), {0, 0.1, 0, 0.3, 0.6, 0});
    const double second = 0.3 / 7 + 0.6 / 4;
    const double fourth = 0.3 / 9 + 1.8 / 4;
    expect_shares(select(pairs, 1, 1), {0, second, 0, fourth, 1 - second - fourth, 0});
    for (const Tensor& bad : {p - 1, p * 0, p / 0}) {
      for (const bool replace : {true, false})
        CHECK_THROWS_WITH_AS(eval(rng::choice(rng::key(38), 6, {2}, {.replace = replace, .p = bad})),
                             doctest::Contains("a weight in p is negative"), IndexError);
    }
    CHECK_THROWS_AS(eval(rng::choice(rng::key(38), p, {4}, {.replace = false, .p = p})), IndexError);
  }

  TEST_CASE("a draw is the same in a batch of keys, under vmap, in a loop and at any length") {
    const auto draw = [](const rng::Key& key, const Dim& length) { return rng::gamma(key, 1.1, {length}); };
    const rng::Key keys = rng::split(rng::key(39), 5);
    const Tensor batch = evaluated(draw(keys, 7));
    CHECK(holds(batch == vmap([&](const rng::Key& key) { return draw(key, 7); })(keys)));
    const auto step = [&](const Tensor& carry, const rng::Key& key) {
      return std::pair{carry, draw(key, 7)};
    };
    CHECK(holds(batch == scan(step, zeros({}), keys).second));
    CHECK(holds(batch[2] == slice(evaluated(draw({keys.bits[2]}, 100'000)), 0, 0, 7)));
  }

  TEST_CASE("errors") {
    const rng::Key key = rng::key(40);
    const Tensor three = ones({3});
    expect_blame<ShapeError>([&] { rng::gamma(key, three, {4}); }, "gamma", "[3]");
    expect_blame<TypeError>([&] { rng::beta(key, 1, 1, {}, i32); }, "beta", "draws floats");
    expect_blame<TypeError>([&] { rng::poisson(key, 1, {}, u32); }, "poisson", "signed integers");
    expect_blame<TypeError>([&] { rng::randint(key, {2}, 0, 2.5); }, "randint", "must be an integer");
    expect_blame<ValueError>([&] { rng::randint(key, {2}, 3, 3); }, "randint", "no integer");
    expect_blame<ShapeError>([&] { rng::choice(key, 3, {4}, {.replace = false}); }, "choice", "4 of 3");
    expect_blame<ShapeError>([&] { rng::choice(key, 0, {1}); }, "choice", "1 of 0");
    expect_blame<ShapeError>([&] { rng::choice(key, 4, {1}, {.p = three}); }, "choice", "4 candidates");
    expect_blame<ShapeError>([&] { rng::dirichlet(key, ones({})); }, "dirichlet", "");
    expect_blame<ShapeError>([&] { rng::multivariate_normal(key, three, eye(2)); }, "multivariate_normal",
                             "no covariance");
  }
}

}  // namespace weft::testing::distributions

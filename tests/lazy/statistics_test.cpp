#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <vector>

#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;

TEST_SUITE("statistics and search") {
  TEST_CASE("each method of quantile gives NumPy's values, by selection and by sorting") {
    const Tensor x = tensor({8., 1., 32., 4., 2., 16.});
    const std::vector<std::vector<double>> wanted{
        {1, 2.5, 6, 24},               // linear
        {1, 3, 6, 24},                 // midpoint
        {1, 2, 6, 32},                 // averaged_inverted_cdf
        {1, 1.5, 4, 22.4},             // interpolated_inverted_cdf
        {1, 2, 6, 30.4},               // hazen
        {1, 1.75, 6, 32},              // weibull
        {1, 1.91666666666667, 6, 32},  // median_unbiased
        {1, 1.9375, 6, 32},            // normal_unbiased
        {1, 2, 4, 16},                 // lower
        {1, 4, 8, 32},                 // higher
        {1, 2, 4, 16},                 // nearest
        {1, 2, 4, 32},                 // inverted_cdf
        {1, 2, 4, 16},                 // closest_observation
    };
    const Tensor q = tensor({0., 0.25, 0.5, 0.9});
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      CAPTURE(i);
      expect(quantile(x, q, static_cast<QuantileMethod>(i)), wanted[i], 1e-12);
      expect(quantile(x, stack({q, q}), static_cast<QuantileMethod>(i))[1], wanted[i], 1e-12);
    }
  }

  TEST_CASE("quantiles at the edges") {
    expect(median(zeros({2, 0}), 1), {not_a_number, not_a_number});
    expect(median(tensor({3e38, 3e38, 3e38, 0.}).to(f32)) / 3e38F, {1});
    expect(quantile(tensor({1.F, inf, 2.F}), tensor({0., 0.5, 0.6, 1.})), {1, 2, inf, inf});
    expect(quantile(tensor({1.F, 2.F}), tensor({-0.1F, 1.1F, not_a_number})),
           {not_a_number, not_a_number, not_a_number});
    expect(quantile(arange(11), tensor({0.1F, 0.9F}), QuantileMethod::lower), {1, 9});
    constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
    CHECK(quantile(tensor({most, -most, most - 1}), 0.5, QuantileMethod::lower).item<std::int64_t>() ==
          most - 1);
    CHECK(quantile(ones({2, 3, 4}), ones({5, 1}), {0, 2}, keepdims).shape() == Shape{5, 1, 1, 3, 1});
    expect(grad([](const Tensor& x) { return median(x); })(tensor({5.F, 2.F, 2.F, 0.F})), {0, 0.5, 0.5, 0});
    expect(median(linspace(0, 1, 4)) * tensor(1.0), {0.5}, 1e-15);
  }

  TEST_CASE("a median needs no sort") {
    reset_stats();
    expect(median(remainder(arange(100'001) * 7919, 100'001)), {50'000});
    CHECK(stats().library_calls == 0);
  }

  TEST_CASE("what is NaN reaches no gradient of a reduction that skips it") {
    const Tensor x = tensor({{1.F, not_a_number, 3.F}, {not_a_number, not_a_number, not_a_number}});
    const auto slopes = [&](const auto& op) {
      return grad([&](const Tensor& at) { return nansum(op(at)); })(x);
    };
    expect(slopes([](const Tensor& at) { return nanmean(at, 1); }), {0.5, 0, 0.5, 0, 0, 0});
    expect(slopes([](const Tensor& at) { return nanstd(at, 1); }), {-0.5, 0, 0.5, 0, 0, 0});
    expect(slopes([](const Tensor& at) { return nanmedian(at, 1); }), {0.5, 0, 0.5, 0, 0, 0});
    expect(slopes([](const Tensor& at) { return nanmax(at, 1); }), {0, 0, 1, 0, 0, 0});
    expect(nanargmax(x, 1), {2, -1});
    expect(nanargmax(tensor({not_a_number, -inf})), {1});
    expect(nanvar(x, 1, Ddof{2}), {not_a_number, not_a_number});
  }

  TEST_CASE("a histogram puts values on its edges where NumPy does") {
    // 0.3 lies below the edge 3 * 0.1, and 0.7 below 7 * 0.1.
    const Tensor tenths = tensor({0., 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1., 1.1, -0.1});
    const auto [counts, edges] = histogram(tenths, 10, {.range = {{0, 1}}});
    expect(counts, {1, 1, 2, 0, 1, 2, 1, 0, 1, 2});
    expect(histogram(tenths, edges).first, counts.to_vector<double>());
    expect(histogram(edges, 10).first, {1, 1, 1, 1, 1, 1, 1, 1, 1, 2});
    expect(histogram(tensor({1.F, not_a_number, inf, 3.F}), 2).second, {1, 2, 3});
    expect(histogram(tensor({0, 1, 1, 4}), tensor({0, 1, 5}), {.density = true}).first, {0.25, 0.1875});
    const Tensor turned = make_complex(tensor({1., 2., 0.}), tensor({1., 0., 3.}));
    const Tensor shares =
        histogram(tensor({0., 1., 1.5}), 2, {.weights = turned, .density = true}).first * 75;
    expect(concatenate({real(shares), imag(shares)}), {28, 72, -4, 4}, 1e-6);
    expect(bincount(tensor({1, 9, 1, 2, 3}), 3), {0, 2, 1});
  }

  TEST_CASE("a histogram may span more than the greatest float") {
    const auto [counts, edges] = histogram(tensor({-3.F, 0.F, 3.F, 1.F}) * 0x1p126, 4);
    expect(counts, {1, 0, 2, 1});
    expect(edges, {-0x3p126, -0x3p125, 0, 0x3p125, 0x3p126});
  }

  TEST_CASE("a search is one kernel at any length, and runs inside a loop's") {
    std::vector<Tensor> tables;
    for (const int n : {1000, 0, 1, 70'000}) eval(tables.emplace_back(arange(n, f32)));
    const Tensor queries = arange(-2, 62, f32) * 20.5;
    eval(queries);
    reset_stats();
    for (const Tensor& table : tables) {
      std::vector<double> wanted(64);
      for (int i = 0; i < 64; ++i)
        wanted[i] =
            std::clamp<double>(std::ceil((i - 2) * 20.5), 0, static_cast<double>(table.size().value()));
      expect(searchsorted(dynamic(table, 0, "n"), queries), wanted);
    }
    CHECK_COUNT(stats().compiles == 1);
    const auto step = [&](const Tensor& at, const Tensor&) { return interp(at + 1.5, tables[0], tables[0]); };
    reset_stats();
    expect(fold(step, tensor(0.F), arange(100)), {150});
    CHECK_COUNT(stats().launches <= 3);
  }

  TEST_CASE("interp beyond its points, round a period and beside infinities") {
    const Tensor xp = tensor({0., 1., 3.});
    const Tensor fp = tensor({2., 4., 0.});
    const Tensor x = tensor({-1., 0., 2., 3., 3.5});
    expect(interp(x, xp, fp, {.left = -7, .right = 7}), {-7, 2, 2, 0, 7});
    expect(interp(x, flip(xp), flip(fp), {.period = 4}), {0, 2, 2, 0, 1});
    expect(interp(x, xp, tensor({2.F, inf, 0.F})), {2, 2, inf, 0, 0});
    expect(grad([&](const Tensor& at) { return sum(interp(at, xp, fp)); })(x), {0, 2, -2, -2, 0});
    constexpr std::int64_t now = 1'700'000'000;
    expect(interp(tensor({now + 1}), tensor({now, now + 4}), tensor({0.F, 1.F})), {0.25});
  }

  TEST_CASE("complex operands") {
    using Complex = std::complex<double>;
    const Tensor z = tensor(std::vector<Complex>{{1, 2}, {3, -1}, {0, 1}});
    const Tensor w = tensor(std::vector<Complex>{{3, -1}, {1, 1}, {0, 2}});
    const auto parts = [](const Tensor& x) { return stack({real(x), imag(x)}, -1); };
    expect(isin(z, w), {0, 1, 0});
    expect(parts(correlate(z, w, ConvolveMode::same)), {1, -5, 5, 3, 11, 1});
    expect(parts(cov(z, w)[{0, 1}]), {-0.833333333333333, 1.5}, 1e-12);
    expect(nanvar(pad(z, 0, 1, 0, not_a_number)), {28.0 / 9}, 1e-12);
    expect(parts(interp(0.5, arange(3), z)), {2, 0.5});
  }

  TEST_CASE("covariances of two operands, with frequencies and beside a large mean") {
    const Tensor x = tensor({1.F, 2.F, 4.F}) + 1e7;
    expect(cov(x, tensor({0.F, 1.F, 0.F})), {7.0 / 3, -1.0 / 6, -1.0 / 6, 1.0 / 3}, 1e-6);
    expect(cov(x, {.fweights = tensor({2, 0, 1})}), {3}, 1e-6);
    expect(corrcoef(x, -x), {1, -1, -1, 1}, 1e-6);
  }

  TEST_CASE("bad arguments") {
    const Tensor x = ones({4});
    const Tensor m = ones({2, 3});
    expect_blame<ValueError>([&] { quantile(x, 50); }, "quantile", "[0, 1], but is 50");
    expect_blame<ShapeError>([&] { median(m, 2); }, "median", "axis 2");
    expect_blame<TypeError>([&] { median(x.to(c64)); }, "median", "has no order");
    expect_blame<ShapeError>([&] { nanmax(zeros({0})); }, "nanmax", "is empty");
    expect_blame<ShapeError>([&] { cov(m, x); }, "cov", "number of observations");
    expect_blame<ShapeError>([&] { cov(m, {.aweights = x}); }, "cov", "vector of 3 observations");
    expect_blame<ValueError>([&] { histogram(x, 0); }, "histogram", "1 bin or more");
    expect_blame<ValueError>([&] { histogram(x, 2, {.range = {{1, 0}}}); }, "histogram", "must ascend");
    expect_blame<ValueError>([&] { histogram(x, 2, {.range = {{0, inf}}}); }, "histogram", "must be finite");
    expect_blame<ShapeError>([&] { histogram(x, 2, {.weights = m}); }, "histogram", "the weights");
    expect_blame<TypeError>([&] { bincount(x, 2); }, "bincount", "needs integers");
    expect_blame<IndexError>([&] { eval(bincount(tensor({-1}), 2)); }, "bincount", "negative integer -1");
    expect_blame<ShapeError>([&] { searchsorted(m, x); }, "searchsorted", "needs a vector");
    expect_blame<TypeError>([&] { searchsorted(x.to(c64), x); }, "searchsorted", "c64");
    expect_blame<ShapeError>([&] { interp(x, x, m[0]); }, "interp", "fp must have the shape");
    expect_blame<ValueError>([&] { interp(x, x, x, {.period = 0}); }, "interp", "the period");
    expect_blame<ShapeError>([&] { pad(zeros({0}), 0, 1, 0, PadMode::wrap); }, "pad", "no element");
    expect_blame<ShapeError>([&] { sliding_window_view(x, 5); }, "sliding_window_view", "does not fit");
    expect_blame<LimitError>([&] { diff(x, {.n = 1 << 30}); }, "diff", "limit of 1000");
    expect_blame<ShapeError>([&] { trapezoid(m, x); }, "trapezoid", "are not positions");
    expect_blame<ShapeError>([&] { convolve(x, zeros({0})); }, "convolve", "is empty");
  }
}

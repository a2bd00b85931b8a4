#include <functional>

#include "check.h"
#include "tests/support/harness.h"

namespace weft::testing::weak_formulas {
namespace {

using X = const Tensor&;

// `f` of a weak vector is f32, but beside f64 it is `f` of the f64 vector, before and after its evaluation.
void expect_all_digits(const std::function<Tensor(X)>& f,
                       std::source_location caller = std::source_location::current()) {
  INFO("at line ", caller.line());
  const Tensor exact = f(square(linspace(.1, .9, 9, f64)));
  const auto miss = [&](X y) { return max(abs(y * tensor(1.) - exact)).item<double>(); };
  const Tensor x = square(linspace(.1, .9, 9));
  CHECK(miss(f(x)) < 1e-12);
  const Tensor alone = f(x);
  CHECK(ir::real_type(alone.dtype()) == f32);
  eval(alone);
  CHECK(miss(alone) < 1e-12);
  CHECK(miss(alone.to(alone.dtype())) < 1e-4);
}

Tensor as_matrix(X x) { return reshape(x, {3, 3}) + eye(3); }

}  // namespace

TEST_SUITE("weak tensors in formulas") {
  TEST_CASE("a root and its derivative keep the digits of f64") {
    const OnDevice scope(Device::reference());
    const auto root = [](X c) {
      const auto newton = [&](const auto& f, X guess) {
        return fold([&](X x, X) { return x - f(x) / (2 * x); }, guess, arange(9));
      };
      return custom_root([&](X x) { return x * x - c; }, ones_like(c), newton);
    };
    expect_all_digits(root);
    expect(grad([&](X c) { return root(c).to(f64); })(full({}, 0.09)), {1 / 0.6}, 1e-14);
  }

  TEST_CASE("norms, fits, quantiles, histograms and spectrograms keep the digits of f64") {
    const OnDevice scope(Device::reference());
    for (const double order : {2., 1., 3., double{inf}})
      expect_all_digits([=](X x) { return norm(x, {.ord = order}); });
    expect_all_digits([](X x) { return norm(as_matrix(x), {.ord = "nuc"}); });
    expect_all_digits([](X x) { return norm(make_complex(x, x)); });
    expect_all_digits([](X x) { return pinv(as_matrix(x)); });
    expect_all_digits([](X x) { return pinv(make_complex(as_matrix(x), eye(3))); });
    expect_all_digits([](X x) { return pinv(reshape(x, {3, 3}), {.rtol = 0.02}); });
    expect_all_digits([](X x) { return lstsq(as_matrix(x), tensor({1, 2, 3})).solution; });
    expect_all_digits([](X x) { return lstsq(unsqueeze(x, 1), sin(x)).residuals; });
    expect_all_digits([](X x) { return lstsq(unsqueeze(x, 1), sin(x)).singular_values; });
    expect_all_digits([](X x) { return median(x); });
    expect_all_digits([](X x) { return nanquantile(x, 0.3); });
    expect_all_digits([](X x) { return quantile(x, linspace(0, 1, 7)); });
    expect_all_digits([](X x) { return quantile(x, 0.3, QuantileMethod::lower); });
    expect_all_digits([](X x) { return histogram(x, 3).second; });
    expect_all_digits([](X x) { return histogram(x, 3, {.range = {{0.1, 0.8}}}).second; });
    expect_all_digits([](X x) { return histogram(x, 3, {.density = true}).first; });
    expect_all_digits([](X x) { return histogram(x, 3, {.weights = x, .density = true}).first; });
    expect_all_digits([](X x) { return stft(x, {.nperseg = 6}); });
    expect_all_digits([](X x) { return istft(stft(x, {.nperseg = 6}) * 0.3); });
  }

  TEST_CASE("also under transforms and in loops") {
    const OnDevice scope(Device::reference());
    const auto inverted = [](X a) { return pinv(a) / norm(a); };
    expect_all_digits([&](X x) { return jit(inverted)(as_matrix(x)); });
    expect_all_digits([&](X x) { return vmap(inverted)(reshape(x, {3, 3, 1})); });
    expect_all_digits(
        [&](X x) { return fold([&](X a, X) { return inverted(a); }, as_matrix(x), arange(2)); });
    const Tensor slope = grad([](X a) { return sum(pinv(a) * tensor(1.)); })(eye(1) * 3);
    expect(slope, {-1. / 9}, 1e-15);
  }

  TEST_CASE("a weak window takes the type of its signal") {
    const OnDevice scope(Device::reference());
    const Tensor x = linspace(.1, .9, 9, f64);
    const Tensor exact = stft(x, {.window = linspace(.1, .7, 4, f64)});
    CHECK(max(abs(stft(x, {.window = linspace(.1, .7, 4)}) - exact)).item<double>() < 1e-15);
  }

  TEST_CASE("a weak f64 gives way to f32") {
    const OnDevice scope(Device::reference());
    const Tensor x = arange(3, 5) * 0.1;
    expect(norm(x), {0.5}, 1e-15);
    const Tensor narrowed = norm(x) * pinv(unsqueeze(x, 1)) * tensor(1.f);
    CHECK(narrowed.dtype() == f32);
    expect(narrowed, {0.6, 0.8}, 1e-6);
  }

  TEST_CASE("compiled code takes the twin of a pseudo-inverse") {
    expect(pinv(eye(1) * 3) * tensor(1.), {1. / 3}, 1e-15);
  }
}

}  // namespace weft::testing::weak_formulas

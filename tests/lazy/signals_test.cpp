#include <numbers>

#include "tests/support/check.h"
#include "tests/support/library_sizes.h"

namespace weft::testing::signals {

TEST_SUITE("signals") {
  TEST_CASE("windows have SciPy's values") {
    const auto second = [](WindowShape window) {
      return select(get_window(window, 5, {.dtype = f64}), 0, 1);
    };
    expect(second(WindowShape::boxcar), {1}, 1e-14);
    expect(second(WindowShape::bartlett), {0.4}, 1e-14);
    expect(second(WindowShape::hann), {0.345491502812526}, 1e-14);
    expect(second(WindowShape::hamming), {0.397852182587524}, 1e-14);
    expect(second(WindowShape::blackman), {0.200770143262531}, 1e-14);
    expect(second(WindowShape::blackmanharris), {0.103011489345664}, 1e-14);
    expect(second(WindowShape::nuttall), {0.110515253049872}, 1e-14);
    expect(second(WindowShape::flattop), {-0.0677142520762119}, 1e-14);
    expect(get_window(WindowShape::hann, 5, {.periodic = false}), {0, 0.5, 1, 0.5, 0}, 1e-7);
    expect(get_window(WindowShape::hann, 1), {1});
  }

  TEST_CASE("each boundary extends a signal as SciPy's does") {
    const auto first_sum = [](StftBoundary boundary) {
      const StftOptions sums{
          .window = WindowShape::boxcar, .nperseg = 4, .boundary = boundary, .scaling = StftScaling::none};
      return real(select(select(stft(tensor({1.f, 2.f, 4.f, 8.f}), sums), 0, 0), 0, 0));
    };
    expect(first_sum(StftBoundary::none), {15});
    expect(first_sum(StftBoundary::zeros), {3});
    expect(first_sum(StftBoundary::even), {9});
    expect(first_sum(StftBoundary::odd), {1});
    expect(first_sum(StftBoundary::constant), {5});
  }

  TEST_CASE("a tone shows its amplitude, or its power") {
    const Tensor tone = polar(3, arange(1024, f64) * (2 * std::numbers::pi / 16));
    const Tensor z = stft(tone);
    CHECK(z.shape() == Shape{256, 9});
    expect(abs(select(select(z, 0, 16), 0, 4)), {3}, 1e-12);
    const Tensor density = square(abs(stft(tone, {.scaling = StftScaling::psd, .fs = 512})));
    expect(sum(select(density, 1, 4)) * (512. / 256), {9}, 1e-12);
  }

  TEST_CASE("istft gives a complex signal back, and does not guess between two lengths") {
    const Tensor z = make_complex(sin(arange(20, f64)), arange(20, f64));
    for (const StftOptions& options : {StftOptions{.nperseg = 8}, StftOptions{.nperseg = 8, .nfft = 16}})
      expect(max(abs(istft(stft(z, options), options) - z)), {0}, 1e-12);
    CHECK_THROWS_WITH_AS(istft(stft(z)), doctest::Contains("256 or of 510; pass nperseg"), ValueError);
    CHECK_THROWS_AS(istft(stft(real(z), {.nfft = 512}), {.nfft = 512}), ValueError);
    CHECK(istft(stft(real(z))).dtype() == f64);
    CHECK(istft(stft(z), {.onesided = false}).dtype() == c128);
  }

  TEST_CASE("istft undoes stft") {
    const Tensor x = aperiodic({2, 100}, f64);
    for (const StftOptions& options :
         {StftOptions{.nperseg = 16}, StftOptions{.nperseg = 15, .noverlap = 11, .scaling = StftScaling::psd},
          StftOptions{.window = tensor({1., 3., 2.}), .noverlap = 2, .nfft = 7, .onesided = false}}) {
      const Tensor back = slice(istft(stft(x, options), options), 1, 0, 100);
      CHECK(max(abs(back - x)).item<double>() < 1e-13);
    }
  }

  TEST_CASE("fftconvolve multiplies polynomials") {
    const Tensor a = tensor({1, 2, 3});
    expect(fftconvolve(a, tensor({1, -1})), {1, 1, 1, -3}, 1e-6);
    expect(fftconvolve(tensor({1, -1}), a, ConvolveMode::valid), {1, 1}, 1e-6);
    expect(fftconvolve(eye(2), ones({2, 2})), {1, 1, 0, 1, 2, 1, 0, 1, 1}, 1e-6);
    expect(real(fftconvolve(make_complex(0, a), make_complex(0, a), ConvolveMode::same)), {-4, -10, -12},
           1e-6);
  }

  TEST_CASE("lengths that contradict each other are refused") {
    const Tensor x = ones({20});
    CHECK_THROWS_WITH_AS(stft(x, {.nperseg = 4, .noverlap = 4}), doctest::Contains("stft: noverlap"),
                         ValueError);
    CHECK_THROWS_AS(stft(x, {.nperseg = 0}), ValueError);
    CHECK_THROWS_AS(stft(x, {.nperseg = 4, .nfft = 3}), ValueError);
    CHECK_THROWS_AS(stft(x, {.window = ones({3}), .nperseg = 4}), ValueError);
    CHECK_THROWS_AS(stft(x, {.boundary = StftBoundary::none, .padded = false}), ShapeError);
    CHECK_THROWS_AS(istft(ones({5, 3}), {.nperseg = 16}), ShapeError);
    CHECK_THROWS_AS(fftconvolve(x, ones({0})), ShapeError);
    CHECK_THROWS_AS(fftconvolve(x, ones({2, 2})), ShapeError);
  }
}

}  // namespace weft::testing::signals

#include <complex>
#include <numbers>
#include <tuple>
#include <vector>

#include "tests/support/fourier.h"

namespace weft::testing::fourier {

using namespace std::complex_literals;

TEST_SUITE("fft") {
  TEST_CASE("small transforms have their textbook values") {
    const Tensor x = tensor({1.f, 2.f, 3.f, 4.f});
    expect(real(fft(x)), {10, -2, -2, -2});
    expect(imag(fft(x)), {0, 2, 0, -2});
    expect(imag(rfft(x, {.norm = FftNorm::ortho})), {0, 1, 0});
    expect(real(fft(x, {.n = 2})), {3, -1});
    expect(real(rfft(tensor({1, 1}), {.n = 4})), {2, 1, 0});
    expect(irfft(make_complex(tensor({10.f, -2.f, -2.f}), tensor({not_a_number, 2.f, inf}))), {1, 2, 3, 4});
    expect(hfft(tensor({1.f, 2.f, 3.f})), {8, -2, 0, -2});
    expect(fftshift(fftfreq(5, 0.1)), {-4, -2, 0, 2, 4}, 1e-6);
    expect(rfftfreq(4), {0, 0.25, 0.5});
  }

  TEST_CASE("the precision follows the operand") {
    CHECK(fft(ones({4}, i64)).dtype() == c64);
    CHECK(rfft(ones({4}, bf16)).dtype() == c64);
    CHECK(ifft(ones({4}, f64)).dtype() == c128);
    CHECK(irfft(ones({4}, c128)).dtype() == f64);
    expect(fftfreq(3, 0.1) + zeros({3}, f64), {0, 10. / 3, -10. / 3}, 1e-15);
    expect(imag(fft(linspace(0, 0.2, 3)) + zeros({3}, c128)), {0, 0.05 * std::sqrt(3), -0.05 * std::sqrt(3)},
           1e-16);
  }

  TEST_CASE("the sum of nothing is 0") {
    CHECK(fft(zeros({2, 0})).shape() == Shape{2, 0});
    expect(abs(rfft(zeros({2, 0}))), {0, 0});
    CHECK(irfft(zeros({2, 0})).shape() == Shape{2, 0});
    CHECK(rfft(zeros({0, 8})).shape() == Shape{0, 5});
  }

  TEST_CASE("every way to take a length apart is accurate") {
    // Each butterfly, both convolutions, and matrices whose sides do not fill the lanes.
    for (const std::int64_t length : {1, 2, 3, 16, 30, 49, 64, 121, 127, 131, 262, 1000, 1009, 2096, 4096}) {
      check_transforms({length}, 0, length % 3 == 1 ? f64 : f32);
      if (length < 300) check_transforms({11, length}, 1, length % 3 == 1 ? f32 : f64);
    }
    for (const std::int64_t length : {6, 35, 64}) {
      check_transforms({length, 19}, 0, f32);
      check_transforms({9, length, 2}, 1, f32);
    }
  }

  TEST_CASE("a long tone has one bin, whatever the length") {
    if (default_device() == Device::reference()) return;
    for (const std::int64_t length : {1 << 18, 100'003, 59'049 * 2}) {
      const Tensor turns = remainder(arange(length) * 12'345, length).to(f64) / length;
      const Tensor spectrum = fft(polar(1, 2 * std::numbers::pi * turns), {.norm = FftNorm::forward});
      CHECK(max(abs(spectrum - (arange(length) == 12'345).to(f64))).item<double>() < 1e-15);
    }
  }

  TEST_CASE("threads change no bit") {
    const Tensor x = noise({30'011 * 2}, f32);
    const auto on = [&](int threads) {
      set_threads(threads);
      return FreshCache().evaluate({irfft(rfft(x))}).front();
    };
    const HostTensor alone = on(1);
    CHECK(difference(on(1024), alone, [](ir::Literal a, ir::Literal b) { return a.bits == b.bits; }).empty());
  }

  TEST_CASE("a program keeps its transforms as text") {
    const Tensor x = noise({2, 6}, f32);
    const auto f = [](const Tensor& v) {
      return hfft(rfft(v, {.norm = FftNorm::ortho}), {.n = 5, .axis = 0});
    };
    const auto named = [&](const Program::Named& inputs) { return Program::Named{{"y", f(inputs.at("x"))}}; };
    const std::string text = Program::trace(named, {{"x", dynamic(noise({2, 9}, f32), 1, "n")}}).text();
    CHECK(text.find("axis=1 length=n from_real over_root") != std::string::npos);
    CHECK(relative_error(Program::parse(text)({{"x", x}}).at("y"), f(x)) < 1e-6);
  }

  TEST_CASE("NaN stays in its own signal") {
    const Tensor x = where(unsqueeze(arange(11), 1) == 4, not_a_number, noise({11, 24}, f32));
    expect(any(isnan(irfft(rfft(x))), 1), {0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0});
  }

  TEST_CASE("one compile serves all lengths") {
    const auto smooth = jit([](const Tensor& x) { return irfft(rfft(x) * 0.5, {.n = x.shape(0)}); });
    std::vector<Tensor> signals;
    for (const std::int64_t length : {100, 64, 97, 1, 360})
      signals.push_back(dynamic(noise({length}, f32), 0, "n"));
    std::vector<Tensor> results;
    reset_stats();
    for (const Tensor& x : signals) eval(results.emplace_back(smooth(x)));
    CHECK_COUNT(stats().compiles == 1);
    for (std::size_t i = 0; i < signals.size(); ++i) CHECK(relative_error(results[i], signals[i] / 2) < 1e-6);
  }

  TEST_CASE("transforms run in a loop, and short ones inside its kernel") {
    for (const std::int64_t length : {12, 48}) {
      // Each step shifts the signals by one place.
      const auto step = [&](const Tensor& x, const Tensor& /*step*/) {
        return ifft(fft(x) * polar(1, -2 * std::numbers::pi * fftfreq(length)));
      };
      const Tensor start = complex_noise({20, length}, f32);
      const Tensor shifted = fold(step, start, arange(5));
      reset_stats();
      std::ignore = FreshCache().evaluate({abs(shifted)});
      if (default_device() == Device::cpu()) CHECK(stats().library_calls == (length == 12 ? 0 : 10));
      CHECK(relative_error(shifted, roll(start, 5, 1)) < 2e-6);
    }
  }

  TEST_CASE("the gradient of the energy of a spectrum is Parseval's") {
    const Tensor x = noise({3, 10}, f64);
    const auto energy = [](const Tensor& v) { return sum(square(abs(fft2(v, {.norm = FftNorm::ortho})))); };
    CHECK(relative_error(grad(energy)(x), 2 * x) < 1e-14);
    const Tensor z = complex_noise({3, 10}, f64);
    CHECK(relative_error(grad(energy)(z), 2 * conj(z)) < 1e-14);
  }

  TEST_CASE("bad arguments are refused") {
    const Tensor x = ones({4, 4});
    CHECK_THROWS_WITH_AS(rfft(x * 1i), doctest::Contains("rfft: needs a real signal"), TypeError);
    CHECK_THROWS_WITH_AS(fft(x, {.n = -1}), doctest::Contains("fft_test.cpp"), ValueError);
    CHECK_THROWS_AS(fft(ones({})), ShapeError);
    CHECK_THROWS_AS(fft(x, {.axis = 2}), ShapeError);
    CHECK_THROWS_AS(fft2(ones({4})), ShapeError);
    CHECK_THROWS_AS(fftn(x, {.axes = Axes{0, 0}}), ShapeError);
    CHECK_THROWS_AS(fftn(x, {.s = {2}, .axes = Axes{0, 1}}), ValueError);
    CHECK_THROWS_AS(fftfreq(4, 1, i32), TypeError);
  }
}

}  // namespace weft::testing::fourier

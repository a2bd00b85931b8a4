// Two solitons of the Korteweg-de Vries equation, u_t + 6 u u_x + u_xxx = 0, pass through each other. A
// spectral solver follows them on a periodic grid, and is compared with the exact solution.

#include <fmt/core.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <complex>
#include <cstdlib>
#include <exception>
#include <numbers>

#include "common/device_option.h"

using namespace weft;
using namespace std::complex_literals;

namespace {

constexpr double width = 40;
constexpr double start = -0.3;  // The two meet at time 0.
constexpr double duration = 0.6;
constexpr int reports = 6;

Tensor exact_solution(const Tensor& x, double t) {
  return 12 * (3 + 4 * cosh(2 * x - 8 * t) + cosh(4 * x - 64 * t)) /
         square(3 * cosh(x - 28 * t) + cosh(3 * x - 36 * t));
}

// In a spectrum, u_xxx only turns each bin, which is done exactly. Runge-Kutta steps take the product u u_x,
// which is formed on the grid.
Tensor advance(const Tensor& u, const Dim& steps) {
  const Dim points = u.shape(0);
  const Scalar dt = Scalar(duration / reports) / steps;
  const Tensor k = 2 * std::numbers::pi * rfftfreq(points, Scalar(width) / points, f64);
  const Tensor half_turn = polar(1, k * k * k * (dt / 2));
  const Tensor derivative = -3i * k * dt;
  const auto change = [&](const Tensor& v) { return derivative * rfft(square(irfft(v, {.n = points}))); };
  const auto step = [&](const Tensor& v, const Tensor& /*number*/) {
    const Tensor a = change(v);
    const Tensor b = change(half_turn * (v + a / 2));
    const Tensor c = change(half_turn * v + b / 2);
    const Tensor d = change(half_turn * (half_turn * v + c));
    return half_turn * (half_turn * (v + a / 6) + (b + c) / 3) + d / 6;
  };
  return irfft(fold(step, rfft(u), arange(steps)), {.n = points});
}

bool run(int points, int steps) {
  const Tensor x = (arange(points, f64) / points - 0.5) * width;
  const auto compiled = jit(advance);
  Tensor u = exact_solution(x, start);
  bool agrees = true;
  fmt::print(" time   peak      at   error\n");
  for (int report = 1; report <= reports; ++report) {
    u = compiled(u, steps);
    const double t = start + duration * report / reports;
    const auto error = max(abs(u - exact_solution(x, t))).item<double>();
    fmt::print("{:5.1f} {:6.3f} {:7.3f} {:7.0e}\n", t, max(u).item<double>(),
               take(x, argmax(u)).item<double>(), error);
    agrees = agrees && error < 1e-4;
  }
  fmt::print("the solver {} the exact solution\n", agrees ? "agrees with" : "differs from");
  return agrees;
}

}  // namespace

int main(int argc, char** argv) {
  int points = 512;
  int steps = 2000;
  CLI::App app{"Solves the Korteweg-de Vries equation for two solitons, by Fourier transforms."};
  common::add_device_option(app);
  app.add_option("--points", points, "The points of the grid")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--steps", steps, "The time steps between two reports")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  try {
    return run(points, steps) ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    fmt::print(stderr, "solitons: {}\n", error.what());
    return EXIT_FAILURE;
  }
}

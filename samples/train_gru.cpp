// Trains a gated recurrent unit with Adam to add up the marked numbers of a sequence. Each batch has a length
// of its own and each step a rate of its own, and one compile serves them all.

#include <fmt/core.h>
#include <unistd.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <utility>

#include "common/device_option.h"

using namespace weft;

namespace {

constexpr int batch = 32;
constexpr int width = 24;
constexpr int shortest = 4;

struct Network {
  Tensor from_input, from_state, bias, readout;
};

Network random_network(const rng::Key& key) {
  const auto drawn = [&](int number, const Shape& shape, double scale) {
    return scale * rng::normal(rng::fold_in(key, number), shape);
  };
  const double small = 1 / std::sqrt(width);
  return {drawn(0, {2, 3 * width}, 1), drawn(1, {width, 3 * width}, small), drawn(2, {3 * width}, small),
          drawn(3, {width}, small)};
}

// From [length, batch, 2] to [batch].
Tensor predict(const Network& network, const Tensor& inputs) {
  const auto step = [&](const Tensor& state, const Tensor& input) {
    const auto [reset_in, update_in, fresh_in] =
        split<3>(matmul(input, network.from_input) + network.bias, -1);
    const auto [reset, update, fresh] = split<3>(matmul(state, network.from_state), -1);
    const Tensor candidate = tanh(fresh_in + sigmoid(reset_in + reset) * fresh);
    return state + sigmoid(update_in + update) * (candidate - state);
  };
  return matmul(fold(step, zeros({batch, width}), inputs), network.readout);
}

// The mean squared error on a random batch. Each sequence has numbers from -1 to 1, and a mark in each half.
Tensor batch_error(const Network& network, const rng::Key& key, const Dim& length) {
  const auto [for_numbers, for_marks] = rng::split(key);
  const Tensor numbers = 2 * rng::uniform(for_numbers, {length, batch}) - 1;
  const Tensor places = floor(rng::uniform(for_marks, {2, batch}) * (length / 2));
  const Tensor times = unsqueeze(arange(length, f32), 1);
  const Tensor marks = ((times == places[0]) | (times == places[1] + length / 2)).to(f32);
  return mean(square(predict(network, stack({numbers, marks}, -1)) - sum(numbers * marks, 0)));
}

// A network with Adam's running means of its gradient and of the square of that.
struct Training {
  Network network, first, second;
};
constexpr double first_decay = 0.9;
constexpr double second_decay = 0.999;

// Gives the next state and this step's error.
std::pair<Training, Tensor> adam_step(const Training& now, const rng::Key& key, Scalar number,
                                      const Dim& length, Scalar rate) {
  const auto [error, gradient] = value_and_grad(batch_error)(now.network, rng::fold_in(key, number), length);
  const Network first =
      tree_map([](const Tensor& m, const Tensor& g) { return first_decay * m + (1 - first_decay) * g; },
               now.first, gradient);
  const Network second =
      tree_map([](const Tensor& v, const Tensor& g) { return second_decay * v + (1 - second_decay) * g * g; },
               now.second, gradient);
  const auto descend = [&](const Tensor& w, const Tensor& m, const Tensor& v) {
    return w - rate * m / (sqrt(v) + 1e-8);
  };
  return {{tree_map(descend, now.network, first, second), first, second}, error};
}

// A cosine schedule, with Adam's correction for means that start from 0.
double rate_at(int step, int steps, double peak) {
  const double schedule = (1 + std::cos(std::numbers::pi * (step - 1) / steps)) / 2;
  return peak * schedule * std::sqrt(1 - std::pow(second_decay, step)) / (1 - std::pow(first_decay, step));
}

// Redraws one line on a terminal, and elsewhere prints one for each tenth.
void show_progress(int step, int steps, double error) {
  constexpr std::int64_t cells = 40;
  const bool redraws = isatty(STDERR_FILENO) != 0;
  const std::int64_t updates = redraws ? 200 : 10;
  if (step * updates / steps == (step - 1) * updates / steps) return;
  const std::int64_t filled = step * cells / steps;
  fmt::print(stderr, "[{:#<{}}{:.<{}}] {}/{}, error {:.4f}{}", "", filled, "", cells - filled, step, steps,
             error, redraws && step < steps ? '\r' : '\n');
}

void run(int steps, int longest, double peak_rate) {
  const auto [for_weights, for_batches] = rng::split(rng::key(0));
  const Network network = random_network(for_weights);
  const auto zero = [](const Tensor& w) { return zeros_like(w); };
  Training training{network, tree_map(zero, network), tree_map(zero, network)};
  eval(training, for_batches);

  const auto train = jit(adam_step);
  reset_stats();
  double recent_error = 0;
  for (int step = 1; step <= steps; ++step) {
    const int length = shortest + step % (longest - shortest + 1);
    const auto [next, error] = train(training, for_batches, step, length, rate_at(step, steps, peak_rate));
    training = next;
    recent_error += (error.item<double>() - recent_error) / std::min(step, 50);
    show_progress(step, steps, recent_error);
  }
  fmt::print("compiles while training: {}\n", stats().compiles);
  fmt::print("mean squared error on new sequences of {}: {:.4f}, where guessing 0 gives 0.67\n", longest,
             batch_error(training.network, rng::fold_in(for_batches, 0), longest).item<double>());
}

}  // namespace

int main(int argc, char** argv) {
  int steps = 2000;
  int longest = 40;
  double rate = 0.02;
  CLI::App app{"Trains a small recurrent network to add the marked numbers of sequences of varying length."};
  common::add_device_option(app);
  app.add_option("--steps", steps, "The number of batches")
      ->check(CLI::Range(1, 100'000'000))
      ->capture_default_str();
  app.add_option("--longest", longest, "The greatest length")
      ->check(CLI::Range(shortest, 100'000))
      ->capture_default_str();
  app.add_option("--rate", rate, "The first learning rate")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  try {
    run(steps, longest, rate);
  } catch (const std::exception& error) {
    fmt::print(stderr, "train_gru: {}\n", error.what());
    return EXIT_FAILURE;
  }
}

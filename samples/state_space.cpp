// A selective state-space layer, as in Mamba, computed in three ways that agree: step by step, by
// associative_scan, and over a stream that arrives in chunks of any length.

#include <fmt/core.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <utility>
#include <vector>

#include "common/device_option.h"

using namespace weft;

namespace {

constexpr int channels = 32;
constexpr int states = 8;

struct Layer {
  Tensor rates;                       // [channels, states], negative: how fast each state forgets.
  Tensor to_step, to_write, to_read;  // Projections of the input.
};

Layer random_layer() {
  const auto weights = [&](int seed, int columns) {
    return rng::normal(rng::key(seed), {channels, columns}) / channels;
  };
  return {-broadcast_to(arange(states, f32) + 1, {channels, states}) / 16, weights(0, channels),
          weights(1, states), weights(2, states)};
}

// The map from a state h to decay * h + drive.
struct Update {
  Tensor decay, drive;
};

// Two updates in a row are one update, which is what makes the layer an associative scan.
Update compose(const Update& first, const Update& second) {
  return {first.decay * second.decay, second.decay * first.drive + second.drive};
}

// The input, [steps, channels], selects what each step forgets and writes.
Update updates_for(const Layer& layer, const Tensor& x) {
  const Tensor step = unsqueeze(softplus(matmul(x, layer.to_step)), 2);
  return {exp(step * layer.rates), step * unsqueeze(x, 2) * unsqueeze(matmul(x, layer.to_write), 1)};
}

Tensor read_out(const Layer& layer, const Tensor& x, const Tensor& history) {
  return sum(history * unsqueeze(matmul(x, layer.to_read), 1), 2) + x;
}

Tensor by_scan(const Layer& layer, const Tensor& x) {
  const auto step = [](const Tensor& state, const Update& update) {
    const Tensor next = update.decay * state + update.drive;
    return std::pair{next, next};
  };
  return read_out(layer, x, scan(step, zeros({channels, states}), updates_for(layer, x)).second);
}

Tensor by_associative_scan(const Layer& layer, const Tensor& x) {
  return read_out(layer, x, associative_scan(compose, updates_for(layer, x)).drive);
}

// Each chunk is scanned alone, and its composed updates are applied to the state that the last one left.
Tensor in_chunks(const Layer& layer, const Tensor& x, int chunk) {
  const auto advance = jit([&](const Tensor& state, const Tensor& part) {
    const Update since_start = associative_scan(compose, updates_for(layer, part));
    const Tensor history = since_start.decay * state + since_start.drive;
    return std::pair{history[-1], read_out(layer, part, history)};
  });
  Tensor state = zeros({channels, states});
  std::vector<Tensor> outputs;
  const std::int64_t steps = x.shape(0).value();
  for (std::int64_t start = 0; start < steps; start += chunk) {
    const auto [next, output] =
        advance(state, dynamic(slice(x, 0, start, std::min(start + chunk, steps)), 0, "chunk"));
    eval(next, output);
    state = next;
    outputs.push_back(output);
  }
  return concatenate(outputs, 0);
}

bool run(int steps, int chunk) {
  const Layer layer = random_layer();
  const Tensor x = rng::normal(rng::key(3), {steps, channels});
  eval(layer, x);
  const Tensor wanted = by_scan(layer, x);
  eval(wanted);
  fmt::print("{} steps of {} channels with {} states each\n", steps, channels, states);
  bool all_agree = true;
  for (const auto& [name, got] : {std::pair{"associative_scan", by_associative_scan(layer, x)},
                                  std::pair{"streaming", in_chunks(layer, x, chunk)}}) {
    const auto difference = max(abs(got - wanted)).item<double>();
    const bool agrees = difference < 1e-4;
    fmt::print("{} {} scan: the largest difference is {:.1e}\n", name,
               agrees ? "agrees with" : "differs from", difference);
    all_agree = all_agree && agrees;
  }
  return all_agree;
}

}  // namespace

int main(int argc, char** argv) {
  int steps = 4096;
  int chunk = 500;
  CLI::App app{"Runs a state-space layer by scan, by associative_scan and in streamed chunks."};
  common::add_device_option(app);
  app.add_option("--steps", steps, "The length of the sequence")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--chunk", chunk, "The steps in each chunk")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  try {
    return run(steps, chunk) ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    fmt::print(stderr, "state_space: {}\n", error.what());
    return EXIT_FAILURE;
  }
}

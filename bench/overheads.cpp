// What weft costs beside its kernels. README.md describes each figure.

#include <fmt/core.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>

namespace weft::bench {
namespace {

double nanoseconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

double median_nanoseconds(const auto& call) {
  constexpr int batch = 1000;
  std::vector<double> samples(1001);
  for (double& sample : samples) {
    sample = nanoseconds_of([&] {
      for (int i = 0; i < batch; ++i) call();
    });
  }
  return median(std::move(samples)) / batch;
}

Tensor five_ops(const Tensor& x, const Tensor& y) { return tanh(x * y + 1) * 0.5 - x; }

void time_calls() {
  std::array<float, 16> input{};
  std::array<float, 16> output{};
  input.fill(0.5F);
  const Tensor x = tensor(input);
  const Tensor y = tensor(input);
  const auto jitted = jit(five_ops);
  const auto frozen = jit(five_ops, Captures::frozen);
  RealTimeCall bound = jitted.bind({output}, borrow(input.data(), {16}), y);
  const auto report = [](std::string_view what, double time) {
    fmt::print("{:32} {:7.0f} ns\n", what, time);
  };
  report("record and drop, for each op", median_nanoseconds([&] { five_ops(x, y); }) / 5);
  report("record and run", median_nanoseconds([&] { eval(five_ops(x, y)); }));
  report("jit", median_nanoseconds([&] { eval(jitted(x, y)); }));
  report("jit, with frozen captures", median_nanoseconds([&] { eval(frozen(x, y)); }));
  report("bound", median_nanoseconds([&] { bound(); }));
}

Tensor filled(const Shape& shape) {
  Tensor x = full(shape, 0.5F);
  eval(x);
  return x;
}

// What the first call at each size takes beyond the second.
void time_new_sizes(std::string_view name, const auto& input_of, const auto& function) {
  const auto jitted = jit(function);
  std::vector<double> extras;
  for (int size = 20; size < 220; ++size) {
    const Tensor x = input_of(size);
    const double first = nanoseconds_of([&] { eval(jitted(x)); });
    if (size > 20) extras.push_back(first - nanoseconds_of([&] { eval(jitted(x)); }));
  }
  fmt::print("a new size for {:17} {:7.0f} us in the median, {:.0f} us at worst\n", name,
             median(extras) / 1000, std::ranges::max(extras) / 1000);
}

void time_new_sizes() {
  const Tensor weights = filled({256, 256});
  const auto rows = [](int size) { return dynamic(filled({size, 256}), 0, "length"); };
  time_new_sizes("attention", rows, [&](const Tensor& x) { return attention(matmul(x, weights), x, x); });
  time_new_sizes("a oneDNN matmul", rows, [](const Tensor& x) { return matmul(x, transpose(x)); });
  const Tensor filters = filled({32, 16, 3, 3});
  const auto image = [](int size) {
    return dynamic(dynamic(filled({1, 16, size / 2, size}), 2, "h"), 3, "w");
  };
  time_new_sizes("a convolution", image, [&](const Tensor& x) { return conv2d(x, filters); });
}

double resident_megabytes() {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmRSS:") status >> kilobytes;
  }
  return kilobytes / 1024;
}

void watch_memory(std::string_view what, int count, const auto& evaluate) {
  reset_stats();
  for (int done = 1; done <= count; ++done) {
    evaluate(done);
    if (done % std::max(count / 5, 1) != 0) continue;
    fmt::print("{:6} {}: {:6.1f} MB resident, {} compiles, {} plans\n", done, what, resident_megabytes(),
               stats().compiles, cache_usage(Cache::plans));
  }
}

void watch_shapes(int count) {
  const Tensor weights = filled({64, 64});
  watch_memory("shapes", count, [&](int number) {
    number = number % 10'000 * 3571 % 10'000;  // Large and small ones in turn.
    eval(softmax(matmul(filled({1 + number % 100, 1 + number / 100, 64}), weights), 1));
  });
}

// Each number is spelt in ops, so each graph has a kernel of its own.
void watch_graphs(int count) {
  const Tensor x = filled({16});
  watch_memory("graphs", count, [&](int number) {
    Tensor y = x;
    for (; number > 0; number /= 3) y = number % 3 == 0 ? y + x : number % 3 == 1 ? y - x : y / x;
    eval(y);
  });
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  using namespace weft::bench;
  int shapes = 10'000;
  int graphs = 50'000;
  CLI::App app{"Measures what weft costs beside its kernels."};
  app.require_subcommand(1);
  app.add_subcommand("calls", "Time small calls")->callback(time_calls);
  app.add_subcommand("sizes", "Time the first call at each new size")->callback([] { time_new_sizes(); });
  app.add_subcommand("shapes", "Watch memory over many shapes")
      ->callback([&] { watch_shapes(shapes); })
      ->add_option("count", shapes, "How many")
      ->capture_default_str();
  app.add_subcommand("graphs", "Watch memory over many graphs")
      ->callback([&] { watch_graphs(graphs); })
      ->add_option("count", graphs, "How many")
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);
}

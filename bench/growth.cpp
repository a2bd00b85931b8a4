// How recording, compiling and running grow with the ops of one jitted function. It prints microseconds for
// each op, which stay level where the growth is linear.
#include <fmt/core.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <chrono>

namespace weft::bench {
namespace {

// Each of the three records about `ops` ops on a 16 by 16 matrix.
Tensor chain(const Tensor& x, int ops) {
  Tensor y = x;
  for (int i = 0; i < ops / 2; ++i) y = y * x + x;
  return y;
}

Tensor layers(const Tensor& x, int ops) {
  Tensor y = x;
  for (int i = 0; i < ops / 4; ++i) y = softmax(tanh(matmul(y, x)) + y);
  return y;
}

Tensor stacked(const Tensor& x, int ops) {
  std::vector<Tensor> pieces{x};
  for (int i = 0; i < ops / 2; ++i) pieces.push_back(abs(pieces.back()));
  return stack(pieces);
}

void measure(std::string_view name, Tensor (*program)(const Tensor&, int), int ops) {
  const auto per_op = [&](const auto& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / ops;
  };
  // Otherwise it would find the kernels of the last size.
  for (const int plans : {0, 1}) set_cache_limit(Cache::plans, plans);
  const auto function = jit(program);
  const Tensor x = tensor(std::vector<float>(256, 0.5F), {16, 16});
  Tensor result;
  const double recording = per_op([&] { result = function(x, ops); });
  const double compiling = per_op([&] { eval(result); });
  const double running = per_op([&] { eval(function(x, ops)); });
  fmt::print("{:8} {:8} {:8.2f} {:8.1f} {:8.3f}\n", name, ops, recording, compiling, running);
  std::fflush(stdout);
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  using namespace weft::bench;
  const std::map<std::string, weft::Tensor (*)(const weft::Tensor&, int)> programs{
      {"chain", chain}, {"layers", layers}, {"stacked", stacked}};
  std::vector<std::string> names{"chain", "layers", "stacked"};
  std::vector<int> sizes{1'000, 10'000, 100'000};
  CLI::App app("Measures the cost of each op as a program grows.");
  app.add_option("programs", names, "The programs")->check(CLI::IsMember(programs));
  app.add_option("--ops", sizes, "The numbers of ops")->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  setenv("WEFT_CACHE_DIR", "off", 1);
  fmt::print("{:8} {:>8} {:>8} {:>8} {:>8}\n", "program", "ops", "record", "compile", "run");
  for (const std::string& name : names) {
    for (const int ops : sizes) measure(name, programs.at(name), ops);
  }
}

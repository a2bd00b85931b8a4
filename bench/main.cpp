// Runs and times a C++ contestant. README.md gives the protocol.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>
#include <stdexcept>
#include <utility>

#include "cases.h"

namespace weft::bench {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int no_such_case = 3;

// `inputs`, with the arrays in `folder` added or in place of their namesakes.
Inputs read(const fs::path& folder, Inputs inputs = {}) {
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.extension() == ".npy") inputs.insert_or_assign(file.stem().string(), load(file));
  }
  return inputs;
}

void write(const fs::path& folder, const Outputs& outputs) {
  fs::create_directories(folder);
  for (std::size_t i = 0; i < outputs.size(); ++i) save(folder / fmt::format("{}.npy", i), outputs[i]);
}

// Each is NAME:AXIS.
using Marks = std::vector<std::string>;

void apply_mark(const std::string& mark, Inputs& inputs) {
  const std::size_t colon = mark.rfind(':');
  Tensor& array = inputs.at(mark.substr(0, colon));
  array = dynamic(array, std::stoi(mark.substr(colon + 1)), "n");
}

// x[:, :length], cut on the host so that the compiler is still cold for the first timed call.
Tensor prefix(const Tensor& x, std::int64_t length) {
  const std::span<const float> all = x.data<float>();
  const std::int64_t batch = x.shape(0).value(), longest = x.shape(1).value(), width = x.shape(2).value();
  std::vector<float> kept;
  for (std::int64_t i = 0; i < batch; ++i) {
    const auto rows = all.subspan(i * longest * width, length * width);
    kept.insert(kept.end(), rows.begin(), rows.end());
  }
  return tensor(kept, {batch, length, width});
}

// The arguments of each evaluation in one timed call.
std::vector<Inputs> prepare(const Case& entry, const Inputs& inputs, const Marks& marks) {
  std::vector<Inputs> evaluations(entry.sweeps ? inputs.at("x").shape(1).value() : 1, inputs);
  std::int64_t length = 0;
  for (Inputs& arguments : evaluations) {
    if (entry.sweeps) arguments.at("x") = prefix(inputs.at("x"), ++length);
    for (const std::string& mark : marks) apply_mark(mark, arguments);
  }
  return evaluations;
}

double time_ms(const auto& work) {
  const auto start = Clock::now();
  work();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// The median over `window`. Short calls are timed in batches of a millisecond, to hide the clock's cost.
double warm_ms(Seconds window, const auto& work) {
  const int batch = std::max(1, static_cast<int>(1 / time_ms(work)));
  const auto work_a_batch = [&] {
    for (int i = 0; i < batch; ++i) work();
  };
  std::vector<double> samples;
  for (const auto end = Clock::now() + window; samples.size() < 3 || Clock::now() < end;) {
    samples.push_back(time_ms(work_a_batch) / batch);
  }
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

std::string profile_of(const auto& work) {
  const Profiler profiler;
  work();
  return profiler.table();
}

void race(const Case& entry, const Marks& marks, Seconds window, bool takes_turns,
          const fs::path& input_folder, const fs::path& output_folder) {
  const Device device = default_device();
  const auto call = [&](const std::vector<Inputs>& evaluations) {
    Outputs all;
    for (const Inputs& arguments : evaluations) {
      const Outputs outputs = entry.function(arguments);
      eval(outputs);
      all.insert(all.end(), outputs.begin(), outputs.end());
    }
    device.wait();
    return all;
  };

  const Inputs inputs = read(input_folder);
  const std::vector<Inputs> evaluations = prepare(entry, inputs, marks);
  Outputs outputs;
  device.wait();
  const double first = time_ms([&] { outputs = call(evaluations); });
  write(output_folder, outputs);
  const auto time_calls = [&] { return warm_ms(window, [&] { call(evaluations); }); };
  const auto call_again = [&] {
    write(output_folder / "again", call(prepare(entry, read(input_folder / "again", inputs), marks)));
  };
  const auto print_figures = [&](double warm) {
    std::cout << fmt::format(R"({{"first_ms": {}, "warm_ms": {}, "compiles": {}, "kernels_built": {}}})",
                             first, warm, stats().compiles, stats().kernels_built)
              << '\n'
              << std::flush;
  };

  if (!takes_turns) {
    const double warm = time_calls();
    call_again();
    print_figures(warm);
    return;
  }
  call_again();
  std::cout << "ready\n" << std::flush;
  for (std::string line; std::getline(std::cin, line);) {
    const double warm = time_calls();
    std::ofstream(output_folder / "profile.txt") << profile_of([&] { call(evaluations); });
    print_figures(warm);
  }
}

void list_cases() {
  for (const Case& entry : cases()) fmt::print("{}\n", entry.name);
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  using namespace weft::bench;

  std::string name, input_folder, output_folder;
  Marks marks;
  double seconds = 1;
  bool takes_turns = false;
  CLI::App app{"Runs and times one case of the race."};
  app.add_option("case", name, "The case's name")->required();
  app.add_option("inputs", input_folder, "The folder that holds its arrays")->required();
  app.add_option("outputs", output_folder, "The folder for its results")->required();
  app.add_option("--dynamic", marks, "Mark an axis of an array, as NAME:AXIS")->allow_extra_args(false);
  app.add_option("--seconds", seconds, "How long to time warm calls")->envname("RACE_SECONDS");
  app.add_flag("--turns", takes_turns, "Time and profile warm calls for each line of the input");
  app.add_flag_callback(
      "--list",
      [] {
        list_cases();
        throw CLI::Success();
      },
      "Print the names of the cases and exit");
  CLI11_PARSE(app, argc, argv);

  const std::string program = fs::path(argv[0]).filename();
  const std::vector<Case> all = cases();
  const auto entry = std::ranges::find(all, name, &Case::name);
  if (entry == all.end()) {
    fmt::print(stderr, "{}: there is no case {}; --list names them all\n", program, name);
    return no_such_case;
  }
  try {
    race(*entry, marks, Seconds(seconds), takes_turns, input_folder, output_folder);
  } catch (const std::out_of_range&) {
    fmt::print(stderr, "{}: {} lacks an array that cases.py makes for {}\n", program, input_folder, name);
    return EXIT_FAILURE;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", program, error.what());
    return EXIT_FAILURE;
  }
}

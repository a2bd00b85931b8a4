#include "actions.h"

#include <fmt/core.h>
#include <weft/weft.h>

#include <cstdlib>
#include <iostream>

#include "inputs.h"
#include "terminal.h"

namespace command {
namespace {

using weft::Program;

Program open_program(const Options& options) {
  if (options.device) weft::set_default_device(weft::Device::named(*options.device, nowhere));
  return Program::load(options.program, nowhere);
}

Program::Named evaluate(const Program& program, const Program::Named& inputs) {
  Program::Named outputs = program(inputs, nowhere);
  weft::eval({outputs, nowhere});
  return outputs;
}

// Says which inputs it chose, since a finding can be repeated only with the same.
Program::Named given_or_random_inputs(const Program& program, const Options& options) {
  if (options.inputs) return given_inputs(options);
  Program::Named inputs = random_inputs(program, options);
  std::cout << fmt::format("random inputs: --seed {} --range={},{}", options.seed, options.range.first,
                           options.range.second);
  for (const auto& [name, size] : program.example_sizes(options.sizes, nowhere))
    std::cout << " --size " << name << '=' << size;
  std::cout << '\n';
  return inputs;
}

void run(const Options& options) {
  const Program program = open_program(options);
  const Program::Named outputs = evaluate(program, given_inputs(options));
  if (options.output) return weft::save(*options.output, outputs, nowhere);
  for (const auto& [name, output] : outputs)
    std::cout << emphasised(name) << ": " << output.dtype() << output.shape() << '\n' << output << '\n';
}

void show(const Options& options) {
  Program program = open_program(options);
  if (options.inputs) program = program.specialize(given_inputs(options), nowhere);
  const std::string listing = program.dump(options.stage, options.sizes, nowhere);
  if (!options.sizes.empty() && options.stage != weft::Stage::traced)
    print_note("a call keeps every symbol open; leave out --size to see what it runs");
  std::cout << with_faint_comments(listing);
}

void check(const Options& options) {
  setenv("WEFT_CHECK", "nan,reference", /*replace=*/1);  // weft reads it at the first evaluation.
  const Program program = open_program(options);
  evaluate(program, given_or_random_inputs(program, options));
  const weft::Device device = weft::default_device();
  std::cout << as_success("ok") << ": no op makes a NaN that reaches an output";
  if (device != weft::Device::reference()) std::cout << ", and " << device << " agrees with the interpreter";
  std::cout << '\n';
}

void profile(const Options& options) {
  const Program program = open_program(options);
  if (weft::default_device() == weft::Device::reference())
    throw weft::DeviceError("the interpreter has no kernels to time");
  const Program::Named inputs = given_or_random_inputs(program, options);
  evaluate(program, inputs);  // Compiles, and packs the weights.
  weft::Profiler profiler;
  for (int i = 0; i < options.runs; ++i) evaluate(program, inputs);
  profiler.stop();
  const std::string table = profiler.table();
  const std::size_t head = table.find('\n');
  std::cout << emphasised(table.substr(0, head)) << table.substr(head);
  if (options.trace) profiler.save_trace(*options.trace, nowhere);
}

void info() {
  std::cout << "weft " WEFT_VERSION "\n";
  const weft::Device chosen = weft::default_device();
  for (const weft::Device device : weft::Device::all()) {
    std::cout << emphasised(device.name()) << (device == chosen ? " (the default)\n" : "\n");
    for (const auto& [name, value] : device.properties())
      std::cout << fmt::format("  {:<18} {}\n", name, value);
  }
}

void cache_size() {
  const std::filesystem::path folder = weft::disk_cache_folder();
  if (folder.empty()) {
    std::cout << "the disk cache is off\n";
    return;
  }
  std::cout << fmt::format("{}: {} KB of at most {} KB\n", folder.string(),
                           weft::cache_usage(weft::Cache::disk_bytes) >> 10,
                           weft::cache_limit(weft::Cache::disk_bytes) >> 10);
}

void cache_clear() {
  const std::int64_t limit = weft::cache_limit(weft::Cache::disk_bytes);
  weft::set_cache_limit(weft::Cache::disk_bytes, 0);
  weft::set_cache_limit(weft::Cache::disk_bytes, limit);
  cache_size();
  if (weft::cache_usage(weft::Cache::disk_bytes) > 0)
    throw weft::Error("some kernels could not be removed, or are new");
}

}  // namespace

void perform(const Options& options) {
  switch (options.action) {
    case Action::run:
      return run(options);
    case Action::show:
      return show(options);
    case Action::check:
      return check(options);
    case Action::profile:
      return profile(options);
    case Action::info:
      return info();
    case Action::cache_size:
      return cache_size();
    case Action::cache_clear:
      return cache_clear();
  }
}

}  // namespace command

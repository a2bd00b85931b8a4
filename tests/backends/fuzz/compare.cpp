#include "tests/backends/fuzz/compare.h"

#include <fmt/format.h>
#include <weft/weft.h>

#include <algorithm>
#include <cmath>

#include "tests/backends/through_text.h"

namespace weft::testing::fuzz {
namespace {

// The tolerance rests on the bounds, so a generator that understates one must not go unnoticed.
bool keeps(const HostTensor& output, Bound bound, Hazards hazards) {
  return std::ranges::all_of(output.elements, [&](ir::Literal element) {
    const double value = element.to_double();
    if (std::isnan(value)) return hazards != Hazards::none;
    if (std::isinf(value)) return hazards == Hazards::infinities;
    return std::abs(value) <= bound.magnitude && (bound.error > 0 || value == std::floor(value));
  });
}

// A program, with the traces that jit has made of it.
class Subject {
 public:
  explicit Subject(const Program& program)
      : program_(program),
        compiled_(program.jitted ? Function(jit(program.function())) : program.function()) {}

  // What differs, if anything. The interpreter gets neither marks nor jit, so it checks those too.
  [[nodiscard]] std::string run(const FreshCache& cache, int trial) const try {
    const HostTensors got = cache.evaluate(compiled_(program_.inputs(trial, true)));
    const OnDevice oracle(Device::reference());
    const HostTensors want = cache.evaluate(program_.main.record(program_.inputs(trial, false)));
    for (std::size_t i = 0; i < want.size(); ++i) {
      const Bound bound = program_.main.results[i].bound;
      if (!keeps(want[i], bound, program_.hazards))
        return fmt::format("output {} breaks its generator's bound", i);
      if (const std::string problem = difference(got[i], want[i], within_error(bound.error));
          !problem.empty())
        return fmt::format("output {}: {} within {}", i, problem, bound.error);
    }
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }

 private:
  const Program& program_;
  Function compiled_;
};

// The programs that are one cut simpler, the boldest first.
std::vector<Program> simpler_than(const Program& program) {
  std::vector<Program> simpler;
  const Block& main = program.main;
  const auto add = [&](std::vector<Step> steps, Values results) {
    simpler.emplace_back(program).main = Block::enclose({}, std::move(steps), std::move(results)).pruned();
  };
  for (const Step& step : main.steps) {
    for (const Value& result : step.results) {
      if (main.results.size() > 1 || &step != &main.steps.back()) add(main.steps, {result});
    }
  }
  // The results of a step that is left out become inputs.
  for (auto skipped = std::ssize(main.steps) - 1; skipped >= 0; --skipped) {
    std::vector<Step> steps = main.steps;
    steps.erase(steps.begin() + skipped);
    add(std::move(steps), main.results);
  }
  for (int skipped = 0; main.results.size() > 1 && skipped < std::ssize(main.results); ++skipped) {
    Values results = main.results;
    results.erase(results.begin() + skipped);
    add(main.steps, std::move(results));
  }
  if (program.jitted) simpler.emplace_back(program).jitted = false;
  if (program.marked_percent > 0) simpler.emplace_back(program).marked_percent = 0;
  if (program.hazards != Hazards::none) simpler.emplace_back(program).hazards = Hazards::none;
  return simpler;
}

}  // namespace

Tolerance within_error(double error) {
  return [error](ir::Literal a, ir::Literal b) {
    const double x = a.to_double();
    const double y = b.to_double();
    return ir::is_float(a.dtype) && (std::abs(x - y) <= error || (std::isnan(x) && std::isnan(y)));
  };
}

std::optional<Failure> find_failure(const Program& program, const std::optional<Program>& twin) {
  const FreshCache cache;
  const Subject first(program);
  const std::optional<Subject> second = twin ? std::optional(Subject(*twin)) : std::nullopt;
  for (int trial = 0; trial < trial_count; ++trial) {
    if (std::string problem = first.run(cache, trial); !problem.empty())
      return Failure{program, trial, problem, twin};
    if (!twin || !second) continue;
    if (std::string problem = second->run(cache, trial); !problem.empty())
      return Failure{*twin, trial, problem, program};
  }
  return std::nullopt;
}

Failure shrink(Failure failure) {
  const auto fails = [&](const Program& program) {
    const std::optional<Failure> found = find_failure(program);
    if (found) failure = *found;
    return found.has_value();
  };
  // A fault that needs both twins would vanish with any cut to one.
  if (failure.twin && !fails(failure.program)) return failure;
  while (std::ranges::any_of(simpler_than(failure.program), fails)) {
  }
  return failure;
}

std::string report(const Failure& failure, const std::filesystem::path& stem) {
  const Program& program = failure.program;
  std::string text = failure.problem + (program.jitted ? "\nunder jit" : "");
  for (int trial = 0; trial <= failure.trial; ++trial) {
    text += fmt::format("\ninputs of trial {}:", trial);
    for (const Value& input : program.main.parameters)
      text += " " + HostTensor{input.dtype, sizes_in(input.shape, trial)}.type();
  }
  const auto keep = [&](const Program& kept, const std::string& name) {
    const auto on_names = [&](const weft::Program::Named& named) {
      return numbered(kept.main.record(unnumbered(named)));
    };
    const weft::Program::Named inputs = numbered(kept.inputs(failure.trial, true));
    const weft::Program traced = weft::Program::trace(on_names, inputs);
    traced.save(name + ".weft");
    save(name + ".safetensors", inputs);
    text += fmt::format("\nweft check {0}.weft --inputs {0}.safetensors\n{1}", name, traced.text());
  };
  try {
    keep(program, stem);
    if (failure.twin) {
      text += "\nIt goes wrong only in one cache with its twin:";
      keep(*failure.twin, stem.string() + "-twin");
    }
  } catch (const std::exception& error) {
    text += fmt::format("\nIt cannot be traced either: {}\n{}", error.what(), program.spelling());
  }
  return text;
}

}  // namespace weft::testing::fuzz

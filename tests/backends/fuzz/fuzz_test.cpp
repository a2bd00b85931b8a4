#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <stdexcept>

#include "tests/backends/batch.h"
#include "tests/backends/fuzz/generators.h"
#include "tests/backends/through_text.h"

// WEFT_FUZZ_SEED sets the first seed and WEFT_FUZZ_COUNT the number of programs.
namespace weft::testing::fuzz {
namespace {

constexpr std::uint64_t default_count = 150;

// An input's data and marks depend on its own id, so they stay the same when the program is cut short.
Random random_for(const Program& program, const Value& input, int purpose) {
  return Random((program.seed << 24) + (static_cast<std::uint64_t>(input.id) << 4) + purpose);
}

HostTensor make_input(const Program& program, const Value& input, int trial) {
  Random random = random_for(program, input, trial);
  const bool small = input.bound.magnitude <= 4 || (!ir::is_signed_integer(input.dtype) && random.chance(70));
  const int least = ir::is_float(input.dtype) || ir::is_signed_integer(input.dtype) ? -4 : 0;
  const int most = input.dtype == bool_ ? 1 : 4;
  return HostTensor::generate(input.dtype, sizes_in(input.shape, trial), [&] {
    return ir::Literal::from_int(small ? random.between(least, most) : random.bits());
  });
}

Tensor mark(const Program& program, const Value& input, Tensor tensor) {
  Random random = random_for(program, input, trial_count);
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool changes = input.shape[axis] != constant(input.shape[axis][0]);
    if (changes && random.chance(program.marked_percent)) tensor = dynamic(tensor, axis, "n");
  }
  return tensor;
}

// The tolerance rests on the bounds, so a generator that understates one must not go unnoticed.
bool keeps(const HostTensor& output, Bound bound) {
  return std::ranges::all_of(output.elements, [&](ir::Literal element) {
    const double value = element.to_double();
    return std::abs(value) <= bound.magnitude && (bound.error > 0 || value == std::floor(value));
  });
}

Tolerance within_error(double error) {
  return [error](ir::Literal a, ir::Literal b) {
    return ir::is_float(a.dtype) && std::abs(a.to_double() - b.to_double()) <= error;
  };
}

// Compares the two devices in one trial. The interpreter gets neither marks nor jit, so it checks those too.
std::string run_trial(const Program& program, const Function& compiled, const FreshCache& cache, int trial) {
  const Block& main = program.main;
  HostTensors inputs;
  for (const Value& input : main.parameters) inputs.push_back(make_input(program, input, trial));
  const auto upload = [&](bool with_marks) {
    Tensors tensors;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Tensor plain = inputs[i].upload();
      tensors.push_back(with_marks ? mark(program, main.parameters[i], plain) : plain);
    }
    return tensors;
  };

  const Device device = default_device();
  const OnDevice oracle(Device::reference());
  const HostTensors want = cache.evaluate(main.record(upload(false)));
  const OnDevice tested(device);
  std::string problem;
  try {
    const HostTensors got = cache.evaluate(compiled(upload(true)));
    for (std::size_t i = 0; i < want.size() && problem.empty(); ++i) {
      if (!keeps(want[i], main.results[i].bound)) throw std::logic_error("a generator's bound does not hold");
      const double error = main.results[i].bound.error;
      problem = difference(got[i], want[i], within_error(error));
      if (!problem.empty()) problem = fmt::format("output {}: {} within {}", i, problem, error);
    }
  } catch (const std::exception& error) {
    problem = error.what();
  }
  if (problem.empty()) return {};

  std::string history;
  for (int earlier = 0; earlier <= trial; ++earlier) {
    history += fmt::format("\ninputs of trial {}:", earlier);
    for (const Value& input : main.parameters) {
      history += " " + HostTensor{input.dtype, sizes_in(input.shape, earlier)}.type();
    }
  }
  return fmt::format("{}{}{}\n{}", problem, program.jitted ? "\nunder jit" : "", history,
                     dump(main.record(upload(true))));
}

// Runs all trials through one cache, and describes the first that goes wrong.
std::string find_failure(const Program& program) {
  const auto record = [&](const Tensors& inputs) { return program.main.record(inputs); };
  const Function compiled = program.jitted ? Function(jit(record)) : Function(record);
  const FreshCache cache;
  for (int trial = 0; trial < trial_count; ++trial) {
    if (std::string failure = run_trial(program, compiled, cache, trial); !failure.empty()) return failure;
  }
  return {};
}

// The failure of the first value that goes wrong as the only output, or else the whole program's.
std::string shrink(const Program& program, const std::string& whole_failure) {
  std::vector<Step> steps;
  for (const Step& step : program.main.steps) {
    steps.push_back(step);
    for (const Value& result : step.results) {
      Program shorter = program;
      shorter.main = Block::enclose({}, steps, {result});
      if (std::string failure = find_failure(shorter); !failure.empty()) return failure;
    }
  }
  return whole_failure;
}

// For each floating input, the derivative of a weighted sum of the floating outputs along one direction in
// that input: by reverse mode if `reverse`, and else by forward mode. The magnitude of each one's terms
// follows it.
Tensors slopes(const Block& main, const Tensors& inputs, bool reverse) {
  const auto pattern = [](const Tensor& x) {
    return reshape(remainder(arange(x.size()), 3) + 1, x.shape()).to(x.dtype());
  };
  Tensors found;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].dtype() != f32 && inputs[i].dtype() != f64) continue;
    const auto loss = [&](const Tensor& x) {
      Tensors all = inputs;
      all[i] = x;
      Tensor total = zeros({}, f64);
      for (const Tensor& y : main.record(all))
        total = ir::is_float(y.dtype()) ? total + sum(y.to(f64) * pattern(y)) : total;
      return total;
    };
    const Tensor terms = reverse ? grad(loss)(inputs[i]).to(f64) * pattern(inputs[i])
                                 : jvp(loss, inputs[i], pattern(inputs[i])).second;
    found.insert(found.end(), {sum(terms), sum(abs(terms))});
  }
  return found;
}

// An unbounded loop has no gradient, and in f16 or bf16 the two modes round too differently to compare.
bool has_comparable_slopes(const Program& program) {
  Tensors inputs;
  for (const Value& input : program.main.parameters) inputs.push_back(make_input(program, input, 0).upload());
  const std::string text = dump(program.main.record(inputs));
  return text.find("while_loop") == std::string::npos && text.find("f16") == std::string::npos;
}

// Compares reverse mode on cpu with forward mode on reference.
void check_slopes(const Program& program) {
  const auto reverse = [&](const Tensors& inputs) { return slopes(program.main, inputs, true); };
  const Function compiled = program.jitted ? Function(jit(reverse)) : Function(reverse);
  const FreshCache cache;
  for (int trial = 0; trial < 3; ++trial) {
    const auto upload = [&](bool with_marks) {
      Tensors tensors;
      for (const Value& input : program.main.parameters) {
        const Tensor plain = make_input(program, input, trial).upload();
        tensors.push_back(with_marks ? mark(program, input, plain) : plain);
      }
      return tensors;
    };
    const OnDevice oracle(Device::reference());
    const HostTensors want = cache.evaluate(slopes(program.main, upload(false), false));
    const OnDevice tested(Device::cpu());
    const HostTensors got = cache.evaluate(compiled(upload(true)));
    for (std::size_t i = 0; i < want.size(); i += 2) {
      const double gap = got[i].elements[0].to_double() - want[i].elements[0].to_double();
      CHECK_MESSAGE(std::abs(gap) <= 1e-3 * (1 + got[i + 1].elements[0].to_double()), "trial ", trial,
                    ", input ", i / 2);
    }
  }
}

// Maps some of the inputs, perhaps inside a cond, and compares with the interpreter's call for each
// item.
void check_mapped(const Program& program) {
  const Values& inputs = program.main.parameters;
  Random random(program.seed);
  const int trial = random.below(trial_count);
  const std::int64_t count = random.among({1, 3, 9});
  Batch batch{{}, static_cast<std::uint64_t>(random.bits()) | (1U << (random.below(inputs.size()) % 32))};
  for (Program item = program; std::ssize(batch.items) < count; item.seed += 1U << 20) {
    HostTensors& arguments = batch.items.emplace_back();
    for (const Value& input : inputs) arguments.push_back(make_input(item, input, trial));
  }
  const Function record = [&](const Tensors& arguments) { return program.main.record(arguments); };
  const std::vector<HostTensors> want = batch.one_by_one(record);

  Function mapped = batch.map(record);
  if (random.chance(30)) mapped = vmap_in_branches(record, batch.axes());
  if (program.jitted) mapped = jit(mapped);
  const Tensors arguments = batch.stacked(count, random.chance(program.marked_percent));
  const HostTensors got = FreshCache().evaluate(mapped(arguments));
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::string problem = difference(got[i], Batch::stack_on_host(want, i, count),
                                           within_error(program.main.results[i].bound.error));
    CHECK_MESSAGE(problem.empty(), fmt::format("output {}: {}\n{}", i, problem, dump(mapped(arguments))));
  }
}

}  // namespace

TEST_SUITE("random programs") {
  TEST_CASE("random programs give the same on the default device as on reference") {
    const std::uint64_t first = setting("WEFT_FUZZ_SEED", 1);
    const std::uint64_t count = setting("WEFT_FUZZ_COUNT", default_count);
    for (std::uint64_t seed = first; seed < first + count; ++seed) {
      // A subcase's name is printed even after a crash.
      SUBCASE(fmt::format("WEFT_FUZZ_SEED={} WEFT_FUZZ_COUNT=1", seed).c_str()) {
        const Program program = generate_program(seed);
        const std::string failure = find_failure(program);
        CHECK_MESSAGE(failure.empty(), shrink(program, failure));
      }
    }
  }

  TEST_CASE("the gradients of random programs agree with their jvp") {
    const std::uint64_t first = setting("WEFT_FUZZ_SEED", 1);
    for (std::uint64_t seed = first; seed < first + setting("WEFT_FUZZ_COUNT", default_count / 2); ++seed) {
      SUBCASE(fmt::format("WEFT_FUZZ_SEED={} WEFT_FUZZ_COUNT=1", seed).c_str()) {
        const Program program = generate_program(seed);
        if (has_comparable_slopes(program)) CHECK_NOTHROW(check_slopes(program));
      }
    }
  }

  TEST_CASE("random programs give under vmap what their items give") {
    const std::uint64_t first = setting("WEFT_FUZZ_SEED", 1);
    for (std::uint64_t seed = first; seed < first + setting("WEFT_FUZZ_COUNT", default_count); ++seed) {
      SUBCASE(fmt::format("WEFT_FUZZ_SEED={} WEFT_FUZZ_COUNT=1", seed).c_str()) {
        const Program program = generate_program(seed);
        if (!program.main.parameters.empty()) check_mapped(program);
      }
    }
  }

  TEST_CASE("random programs read back from their text") {
    const OnDevice scope(Device::reference());
    const std::uint64_t first = setting("WEFT_FUZZ_SEED", 1);
    for (std::uint64_t seed = first; seed < first + setting("WEFT_FUZZ_COUNT", default_count); ++seed) {
      INFO("WEFT_FUZZ_SEED=", seed);
      const Program program = generate_program(seed);
      const Function record = [&](const Tensors& inputs) { return program.main.record(inputs); };
      const auto inputs_of = [&](std::uint64_t trial) {
        Tensors inputs;
        for (const Value& input : program.main.parameters)
          inputs.push_back(mark(program, input,
                                make_input(program, input, static_cast<int>(trial % trial_count)).upload()));
        return inputs;
      };
      const Tensors examples = inputs_of(seed);
      const Function again = through_text(record, examples);
      Tensors inputs = inputs_of(seed + 1);
      try {
        again(inputs);
      } catch (const ShapeError&) {
        inputs = examples;  // The other sizes break what the trace assumed.
      }
      check_identical(again(inputs), record(inputs));
    }
  }

  TEST_CASE("the default programs use every generator and every dtype") {
    std::set<std::string_view> used;
    std::set<DType> dtypes;
    for (std::uint64_t seed = 1; seed <= default_count; ++seed) {
      const Program program = generate_program(seed);
      used.insert(program.generators.begin(), program.generators.end());
      for (const Value& output : program.main.results) dtypes.insert(output.dtype);
    }
    for (const Generator& generator : generators())
      CHECK_MESSAGE(used.contains(generator.name), generator.name);
    CHECK(dtypes.size() == all_dtypes.size());
  }
}

}  // namespace weft::testing::fuzz

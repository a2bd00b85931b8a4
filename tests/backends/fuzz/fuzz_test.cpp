#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tests/backends/batch.h"
#include "tests/backends/fuzz/compare.h"
#include "tests/backends/fuzz/generators.h"
#include "tests/backends/recordable_ops.h"
#include "tests/backends/through_text.h"
#include "tests/support/process.h"

// WEFT_FUZZ_SEED sets the first seed and WEFT_FUZZ_COUNT the number of programs.
namespace weft::testing::fuzz {
namespace {

constexpr std::uint64_t default_count = 150;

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
  const std::string text = dump(program.main.record(program.inputs(0, false)));
  return text.find("while_loop") == std::string::npos && text.find("f16") == std::string::npos;
}

// Compares reverse mode on cpu with forward mode on reference.
void check_slopes(const Program& program) {
  const auto reverse = [&](const Tensors& inputs) { return slopes(program.main, inputs, true); };
  const Function compiled = program.jitted ? Function(jit(reverse)) : Function(reverse);
  const FreshCache cache;
  for (int trial = 0; trial < 3; ++trial) {
    const OnDevice oracle(Device::reference());
    const HostTensors want = cache.evaluate(slopes(program.main, program.inputs(trial, false), false));
    const OnDevice tested(Device::cpu());
    const HostTensors got = cache.evaluate(compiled(program.inputs(trial, true)));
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
    for (const Value& input : inputs) arguments.push_back(item.data(input, trial));
  }
  const Function record = program.function();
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
        const auto failure =
            find_failure(program, seed % 4 == 0 ? std::optional(make_twin(program)) : std::nullopt);
        CHECK_MESSAGE(!failure,
                      report(shrink(*failure), std::filesystem::absolute(fmt::format("fuzz-{}", seed))));
      }
    }
  }

  TEST_CASE("the gradients of random programs agree with their jvp") {
    const std::uint64_t first = setting("WEFT_FUZZ_SEED", 1);
    for (std::uint64_t seed = first; seed < first + setting("WEFT_FUZZ_COUNT", default_count / 2); ++seed) {
      SUBCASE(fmt::format("WEFT_FUZZ_SEED={} WEFT_FUZZ_COUNT=1", seed).c_str()) {
        Program program = generate_program(seed);
        program.hazards = Hazards::none;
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
      const Function record = program.function();
      const auto inputs_of = [&](std::uint64_t trial) {
        return program.inputs(static_cast<int>(trial % trial_count), true);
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

  TEST_CASE("random programs hold every op that a user can record") {
    std::vector<ir::Op> missing = recordable_ops();
    for (std::uint64_t seed = 1; seed <= 20 * default_count && !missing.empty(); ++seed) {
      const std::string text = generate_program(seed).spelling();
      std::erase_if(missing, [&](ir::Op op) { return holds(text, op); });
    }
    for (const ir::Op op : missing) FAIL_CHECK("no program holds ", ir::info(op).name);
    CHECK(missing.empty());
  }

  TEST_CASE("a failure shrinks to the step that causes it, in files that read back") {
    Program program = generate_program(7);
    REQUIRE(program.main.steps.size() > 2);
    // This step differs between the devices, and a right one follows it.
    const Value cause{1'000'000, i64, program.main.results.front().shape, {9}};
    const Value effect{1'000'001, i64, cause.shape, {10}};
    const auto faulty = [](X t) {
      return Tensors{zeros_like(t[0], i64) + (default_device() == Device::reference() ? 7 : 9)};
    };
    program.main.steps.push_back({{program.main.results.front()}, {cause}, faulty});
    program.main.steps.push_back({{cause}, {effect}, [](X t) { return Tensors{t[0] + 1}; }});
    program.main.results.push_back(effect);

    const OnDevice tested(Device::cpu());
    const std::optional<Failure> failure = find_failure(program, generate_program(8));
    REQUIRE(failure);
    const Failure least = shrink(*failure);  // NOLINT(bugprone-unchecked-optional-access)
    CHECK(!least.twin);
    REQUIRE(least.program.main.steps.size() == 1);
    CHECK(least.program.main.results.front().id == cause.id);

    const ScratchFolder folder;
    CHECK(report(least, folder / "least").find("is 9, not 7") != std::string::npos);
    const auto outputs =
        weft::Program::load(folder / "least.weft", {host_flip()})(load_all(folder / "least.safetensors"));
    CHECK(max(outputs.at("t000")).item<int>() == 9);
  }
}

}  // namespace weft::testing::fuzz

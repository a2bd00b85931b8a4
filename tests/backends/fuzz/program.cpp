#include "tests/backends/fuzz/program.h"

#include <weft/weft.h>

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "tests/backends/fuzz/builder.h"

namespace weft::testing::fuzz {
namespace {

using ir::Literal;

Random random_for(const Program& program, const Value& input, int purpose) {
  return Random((program.seed << 24) + (static_cast<std::uint64_t>(input.id) << 4) + purpose);
}

Literal wide_integer(Random& random, DType dtype) {
  if (random.chance(60)) return Literal::from_int(random.bits());
  // The least value is the greatest plus one, once it has wrapped.
  const auto highest = static_cast<std::uint64_t>(ir::highest(dtype).bits);
  return Literal::from_int(random.chance(30) ? random.between(-1, 1)
                                             : static_cast<std::int64_t>(highest + random.between(-1, 2)));
}

// So few that a sum along one axis mostly stays finite.
void add_hazards(HostTensor& data, Hazards hazards, Random& random) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (hazards == Hazards::none || !ir::is_float(data.dtype) || data.elements.empty()) return;
  for (int left = random.among({0, 0, 1, 1, 2, 3}); left > 0; --left) {
    const double hazard = hazards == Hazards::nan || random.chance(25)
                              ? std::numeric_limits<double>::quiet_NaN()
                              : random.among({infinity, -infinity});
    // The last element lies in a vector's tail, and is what idle lanes may repeat.
    Literal& element =
        random.chance(25) ? data.elements.back() : data.elements[random.below(data.elements.size())];
    element = Literal::from_double(hazard, data.dtype);
  }
}

std::optional<Program> with_another_choice(const Program& program, Random& random) {
  const std::string original = program.spelling();
  for (int attempt = 0; attempt < 12; ++attempt) {
    Program twin = generate_program(program.seed, random.below(program.draws));
    if (twin.generators == program.generators && twin.spelling() != original) return twin;
  }
  return std::nullopt;
}

std::optional<Program> with_shared_input(Program twin) {
  const Values inputs = twin.main.parameters;
  for (const Value& kept : inputs) {
    for (const Value& replaced : inputs) {
      if (kept.id == replaced.id || kept.dtype != replaced.dtype || kept.shape != replaced.shape ||
          kept.bound.magnitude > replaced.bound.magnitude)
        continue;
      twin.main.steps.insert(twin.main.steps.begin(),
                             {{kept}, {replaced}, [](const Tensors& x) { return x; }});
      twin.main = Block::enclose({}, twin.main.steps, twin.main.results);
      return twin;
    }
  }
  return std::nullopt;
}

Program with_other_outputs(Program twin, Random& random) {
  Values& outputs = twin.main.results;
  if (outputs.size() > 1 && random.chance(60)) {
    std::ranges::reverse(outputs);
  } else {
    outputs[random.below(outputs.size())] = random.among(random.among(twin.main.steps).results);
  }
  return twin;
}

}  // namespace

Sizes sizes_in(const Extents& shape, int trial) {
  Sizes sizes;
  for (const Extent& extent : shape) sizes.push_back(extent[trial]);
  return sizes;
}

Block Block::enclose(Values declared, std::vector<Step> steps, Values results) {
  std::set<int> known;
  for (const Value& parameter : declared) known.insert(parameter.id);
  const auto need = [&](const Values& values) {
    for (const Value& value : values) {
      if (known.insert(value.id).second) declared.push_back(value);
    }
  };
  for (const Step& step : steps) {
    need(step.operands);
    for (const Value& result : step.results) known.insert(result.id);
  }
  need(results);
  return {std::move(declared), std::move(steps), std::move(results)};
}

Tensors Block::record(const Tensors& arguments) const {
  std::map<int, Tensor> tensors;
  const auto define = [&](const Values& values, const Tensors& definitions) {
    for (std::size_t i = 0; i < values.size(); ++i) tensors[values[i].id] = definitions.at(i);
  };
  const auto look_up = [&](const Values& values) {
    Tensors found;
    for (const Value& value : values) found.push_back(tensors.at(value.id));
    return found;
  };
  define(parameters, arguments);
  for (const Step& step : steps) define(step.results, step.record(look_up(step.operands)));
  return look_up(results);
}

Block Block::pruned() const {
  std::set<int> needed;
  for (const Value& result : results) needed.insert(result.id);
  std::vector<Step> kept;
  for (const Step& step : std::views::reverse(steps)) {
    if (std::ranges::none_of(step.results, [&](const Value& result) { return needed.contains(result.id); }))
      continue;
    for (const Value& operand : step.operands) needed.insert(operand.id);
    kept.insert(kept.begin(), step);
  }
  return enclose({}, std::move(kept), results);
}

HostTensor Program::data(const Value& input, int trial) const {
  Random random = random_for(*this, input, trial);
  const bool is_signed = ir::is_float(input.dtype) || ir::is_signed_integer(input.dtype);
  const bool is_wide = ir::is_integer(input.dtype) && input.bound.magnitude >= greatest(input.dtype) &&
                       (is_signed || random.chance(30));
  const int most = static_cast<int>(std::min(input.bound.magnitude, 4.0));
  HostTensor data = HostTensor::generate(input.dtype, sizes_in(input.shape, trial), [&] {
    return is_wide ? wide_integer(random, input.dtype)
                   : Literal::from_int(random.between(is_signed ? -most : 0, most));
  });
  add_hazards(data, hazards, random);
  return data;
}

Tensors Program::inputs(int trial, bool marks) const {
  Tensors tensors;
  for (const Value& input : main.parameters) {
    Tensor tensor = data(input, trial).upload();
    Random random = random_for(*this, input, trial_count);
    for (int axis = 0; marks && axis < input.rank(); ++axis) {
      const bool changes = input.shape[axis] != constant(input.shape[axis][0]);
      if (changes && random.chance(marked_percent)) tensor = dynamic(tensor, axis, "n");
    }
    tensors.push_back(tensor);
  }
  return tensors;
}

Function Program::function() const {
  return [block = main](const Tensors& arguments) { return block.record(arguments); };
}

std::string Program::spelling() const {
  Tensors arguments;
  for (const Value& input : main.parameters)
    arguments.push_back(zeros(sizes_in(input.shape, 1), input.dtype));
  return dump(main.record(arguments));
}

Program generate_program(std::uint64_t seed, int twisted) {
  Builder builder(seed, twisted);
  Random& random = builder.random();
  builder.grow(random.between(2, 12));

  // Every step counts towards an output, and now and then an output has other uses too.
  Values outputs = builder.unused();
  while (outputs.empty() || random.chance(25)) outputs.push_back(builder.pick());
  return {.seed = seed,
          .main = builder.finish(outputs),
          .marked_percent = random.among({0, 50, 100, 100}),
          .jitted = random.chance(25),
          .hazards = builder.hazards(),
          .generators = builder.generators_used(),
          .draws = random.draws()};
}

Program make_twin(const Program& program) {
  Random random(~program.seed);
  std::optional<Program> twin = random.chance(30) ? with_shared_input(program) : std::nullopt;
  if (!twin && random.chance(80)) twin = with_another_choice(program, random);
  return twin ? *twin : with_other_outputs(program, random);
}

}  // namespace weft::testing::fuzz

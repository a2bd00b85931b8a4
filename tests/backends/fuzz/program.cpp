#include "tests/backends/fuzz/program.h"

#include <map>
#include <set>
#include <utility>

#include "tests/backends/fuzz/builder.h"

namespace weft::testing::fuzz {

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

Program generate_program(std::uint64_t seed) {
  Builder builder(seed);
  Random& random = builder.random();
  builder.grow(random.between(2, 12));

  // Every step counts towards an output, and now and then an output has other uses too.
  Values outputs = builder.unused();
  while (outputs.empty() || random.chance(25)) outputs.push_back(builder.pick());
  return {.seed = seed,
          .main = builder.finish(outputs),
          .marked_percent = random.among({0, 50, 100, 100}),
          .jitted = random.chance(25),
          .generators = builder.generators_used()};
}

}  // namespace weft::testing::fuzz

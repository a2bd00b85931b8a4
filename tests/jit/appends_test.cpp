// Long chains of concatenations: their values, and the size of their code.
#include "check.h"
#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

using Step = Tensor (*)(const Tensor&, Device);

Tensor chain(Step step, int length, Device device = Device::cpu()) {
  Tensor x = whole_numbers({1, 8}, device);
  for (int i = 0; i < length; ++i) x = step(x, device);
  return x;
}

TEST_CASE("the code of a chain of concatenations is linear in its length") {
  const std::vector<Step> steps{
      [](const Tensor& x, Device on) { return concatenate({x, whole_numbers({1, 8}, on)}); },
      [](const Tensor& x, Device on) { return concatenate({whole_numbers({1, 3}, on), x}, 1); },
      [](const Tensor& x, Device on) { return concatenate({-x, whole_numbers({1, 3}, on)}, 1); },
      [](const Tensor& x, Device /*on*/) { return pad(x, 1, 1, 2, 7); },
  };
  for (const Step step : steps) {
    const auto code = [&](int length) { return occurrences(dump(chain(step, length), Stage::code), "\n"); };
    CHECK(code(72) < 3 * code(36));
    check_against_reference([&](Device on) { return std::vector{chain(step, 36, on)}; });
  }
}

TEST_CASE("a concatenation that has another reader stays a value of its own") {
  check_against_reference([](Device on) {
    const Tensor inner = concatenate({whole_numbers({2, 3}, on), whole_numbers({1, 3}, on)});
    const Tensor across = concatenate({inner, inner}, 1);
    return std::vector{concatenate({across, concatenate({across, -across})}), inner};
  });
}

}  // namespace
}  // namespace weft::planned

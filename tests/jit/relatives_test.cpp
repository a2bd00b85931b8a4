// A loop of the host is unrolled while recording, and its steps differ in positions and numbers alone.
#include <functional>

#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

using HostStep = std::function<Tensor(const Tensor& state, const Tensor& table, int step)>;

Tensor unrolled(const HostStep& step, int steps, Device device) {
  const Tensor table = whole_numbers({200, 64}, device);
  Tensor state = table + 1;
  eval(state);
  for (int t = 0; t < steps; ++t) state = step(state, table, t);
  return state;
}

void check_shares_code(const HostStep& step) {
  const auto kernels = [&](int steps) {
    return occurrences(dump(unrolled(step, steps, Device::cpu()), Stage::kernels), "\nkernel ");
  };
  CHECK(kernels(40) <= kernels(20));
  check_against_reference([&](Device device) { return std::vector{unrolled(step, 40, device)}; });
}

}  // namespace

TEST_SUITE("relatives") {
  TEST_CASE("updates of one element at constant positions share kernels") {
    check_shares_code(
        [](const Tensor& x, const Tensor&, int t) { return x.at({3 * t, 63 - t}).set(t - 7.5); });
  }

  TEST_CASE("products that add one row of a table each share kernels") {
    check_shares_code([](const Tensor& x, const Tensor& table, int t) {
      return clip(matmul(x, table[Range{0, 64}]) + table[(t * t) % 200], -t, 2);
    });
  }

  TEST_CASE("a position outside its axis is named by a kernel that is shared") {
    const HostStep step = [](const Tensor& x, const Tensor&, int t) {
      return update_slice(x, 0, full({}, 10 * t, i64), x[Range{0, 1}] + 1);
    };
    CHECK_THROWS_WITH_AS(eval(unrolled(step, 21, Device::cpu())), doctest::Contains("200"), IndexError);
  }
}

}  // namespace weft::planned

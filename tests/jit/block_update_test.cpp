// A loop that reads a block of its carry and writes it back changed.
#include <functional>

#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

// The last of 32 matrices of side 6, after `step` at the places 0 to 2.
Tensor after_block_steps(Device device, const std::function<Tensor(const Tensor&, const Tensor&)>& step) {
  const auto each = [&](const Tensor& matrix) { return fold(step, matrix, arange(3)); };
  return vmap(each)(whole_numbers({32, 6, 6}, device));
}

TEST_SUITE("block updates") {
  TEST_CASE("a small carry that is only used in blocks is updated in place") {
    const Tensor last = after_block_steps(Device::cpu(), [](const Tensor& x, const Tensor& k) {
      return update_slice(x, 0, k, flip(dynamic_slice(x, 0, k, 2), 0));
    });
    const std::string graph = dump(last, Stage::optimized);
    CHECK(occurrences(graph, "lanes=") == 1);
    CHECK(occurrences(graph, "donate") >= 1);
  }

  TEST_CASE("an update in lanes sees the old elements, wherever it reads them") {
    check_against_reference([](Device device) {
      const auto mixed = [](const Tensor& x, const Tensor& k) {
        const Tensor rows = dynamic_slice(x, 0, k, 3);
        return update_slice(x, 0, k, flip(rows, 0) - sum(rows, 0));
      };
      const auto transposed = [](const Tensor& x, const Tensor& k) {
        return update_slice(x, {k, k}, matrix_transpose(dynamic_slice(x, {k, k}, {3, 3})) * 2);
      };
      const auto moved = [](const Tensor& x, const Tensor& k) {
        return update_slice(x, 0, k + 1, dynamic_slice(x, 0, k, 3) * 2);
      };
      const auto mirrored = [](const Tensor& x, const Tensor& k) {
        const Tensor rows = dynamic_slice(x, 0, k, 2);
        return update_slice(x, 0, k, rows + flip(rows, 1) * 2);
      };
      return std::vector{after_block_steps(device, mixed), after_block_steps(device, transposed),
                         after_block_steps(device, moved), after_block_steps(device, mirrored)};
    });
  }
}

}  // namespace
}  // namespace weft::planned

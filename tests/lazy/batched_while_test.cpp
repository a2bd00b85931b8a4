#include <cmath>
#include <string>
#include <tuple>
#include <vector>

#include "check.h"

using namespace weft;

namespace {

using BatchedHalving = std::tuple<Tensor, Tensor, Tensor>;  // Busy, the number, and two counts.

// Counts the halvings that bring each of `n` to 1. With `idle_items_count`, all count until the last ends.
Tensor batched_halvings(const Tensor& n, bool idle_items_count) {
  const auto step = [&](const BatchedHalving& state) {
    const auto& [busy, left, counts] = state;
    const Tensor next = where(busy, floor_divide(left, 2), left);
    return BatchedHalving{where(busy, next > 1, busy), next,
                          where(unsqueeze(busy, 1), counts + 1, idle_items_count ? counts + 1 : counts)};
  };
  const BatchedHalving first{n > 1, n, zeros({n.shape(0), 2}, i32)};
  const auto any_busy = [](const BatchedHalving& state) { return any(std::get<0>(state)); };
  return std::get<2>(while_loop(any_busy, step, first))[{Range{}, 1}];
}

}  // namespace

TEST_SUITE("batched while_loop") {
  TEST_CASE("items end apart only where further steps would leave them alone") {
    std::vector<int> starts;
    std::vector<double> halvings;
    for (int i = 1; i < 1000; ++i) {
      starts.push_back(i);
      halvings.push_back(std::ilogb(i));
    }
    for (const Tensor& n : {tensor(starts), dynamic(tensor(starts), 0, "n")}) {
      CHECK_COUNT(dump(batched_halvings(n, false), Stage::plan).find("are independent") != std::string::npos);
      expect(batched_halvings(n, false), halvings);
      expect(batched_halvings(n, true), std::vector<double>(starts.size(), 9));
    }
  }
}

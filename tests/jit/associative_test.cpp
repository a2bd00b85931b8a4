#include <utility>

#include "tests/jit/plan_support.h"

using namespace weft;
using namespace weft::planned;

namespace {

// Blocks of 1,056 come in fours, after a head of one.
constexpr int block_steps = 1056;
constexpr int group_steps = 4 * block_steps;

// The first and last position of a run of consecutive ones.
using PositionRun = std::pair<Tensor, Tensor>;

// Any swap, gap or repeat spoils the last position for good.
PositionRun join_runs(const PositionRun& p, const PositionRun& q) {
  return {p.first, where(p.second + 1 == q.first, q.second, -2)};
}

bool is_in_blocks(const Tensor& result) {
  return occurrences(dump(result, Stage::optimized), "blocks(block") == 2;
}

Tensor counting(int n, bool reverse) {
  std::vector<std::int32_t> values(n);
  for (int i = 0; i < n; ++i) values[i] = reverse ? n - 1 - i : i;
  return tensor(values, {n}).to(Device::cpu());
}

}  // namespace

TEST_SUITE("associative scans") {
  TEST_CASE("operands keep their order around every boundary, on any number of threads") {
    for (const bool reverse : {false, true}) {
      const auto scan_runs = [&](const Tensor& x) {
        return associative_scan(join_runs, PositionRun{x, x}, {.reverse = reverse});
      };
      REQUIRE(is_in_blocks(scan_runs(dynamic(counting(2, reverse), 0, "n")).second));
      for (const int threads : {1, 5, 2}) {
        set_threads(threads);
        for (const int boundary :
             {0, block_steps, group_steps, group_steps + block_steps, 2 * group_steps, 40 * group_steps}) {
          for (int n = std::max(boundary - 1, 0); n <= boundary + 2; ++n) {
            CAPTURE(n);
            const Tensor x = counting(n, reverse);
            const auto [first, last] = scan_runs(dynamic(x, 0, "n"));
            eval(first, last);
            CHECK(std::ranges::count(first.to_vector<int>(), 0) == n);
            CHECK(std::ranges::equal(last.to_vector<int>(), x.to_vector<int>()));
          }
        }
      }
    }
  }

  TEST_CASE("threads change no bit") {
    const Tensor x = whole_numbers({60 * group_steps}) / 3;
    const auto on = [&](int threads) {
      set_threads(threads);
      return associative_scan([](const Tensor& a, const Tensor& b) { return a + b; }, x).to_vector<float>();
    };
    CHECK(std::ranges::equal(on(1), on(2)));
  }

  TEST_CASE("blocks take any axis, with producers, consumers and captures") {
    for (const int n : {group_steps + 1, group_steps + 9}) {
      check_against_reference([&](Device device) {
        const Tensor rows = whole_numbers({2, n}, device);
        const Tensor scale = whole_numbers({2, 1}, device) + 3;
        const Tensor x = whole_numbers({n}, device, i32);
        const Tensor mask = whole_numbers({}, device, i32) + 9;
        const auto masked_or = [&](const Tensor& a, const Tensor& b) { return (a | b) & mask; };
        return std::vector{cummax(rows * scale + cumsum(x, 0), 1) * 2 - rows, flip(cumsum(flip(x, 0), 0), 0),
                           sum(cummax(transpose(rows), 0), 1), associative_scan(masked_or, x & mask)};
      });
    }
    CHECK(is_in_blocks(cummax(data({2, group_steps + 1}), 1)));
    CHECK(!is_in_blocks(cummax(data({64, group_steps + 1}), 1)));
  }

  TEST_CASE("products of matrices that do not commute") {
    check_against_reference([](Device device) {
      const Tensor choices = tensor({1, 1, 0, 1, 1, 0, 1, 1}).to(device);
      const Tensor steps =
          take(reshape(choices, {2, 2, 2}), (whole_numbers({group_steps + 5}, device) > 0).to(i64));
      const auto product = [](const Tensor& a, const Tensor& b) { return remainder(matmul(a, b), 101); };
      if (device == Device::cpu()) CHECK(is_in_blocks(associative_scan(product, steps)));
      return std::vector{associative_scan(product, steps),
                         associative_scan(product, steps, {.reverse = true})};
    });
  }

  TEST_CASE("a scan inside a loop, and scans of scans") {
    check_against_reference([](Device device) {
      const Tensor xs = whole_numbers({5, 70, 3}, device);
      const auto step = [](const Tensor& carry, const Tensor& x) {
        return std::pair{cummax(carry + x, 1), cumsum(carry, 0)};
      };
      const auto [last, ys] = scan(step, xs[0], xs);
      return std::vector{last, ys, cumsum(cumsum(xs, 1), 2) + cumsum(xs, 0)};
    });
  }

  TEST_CASE("nothing but the result is stored") {
    constexpr int n = 1 << 18;
    const Tensor x = data({n});
    CHECK(cost_of(flip(cumsum(flip(x, 0) * 2, 0) + 1, 0)).peak_bytes < 5 * n);
    const Tensor wide = data({64, 256, 16});
    CHECK(cost_of(sum(cummax(exp(wide), 1) * wide, 2)).peak_bytes < n);
  }

  TEST_CASE("a loop writes its outputs into their concatenation") {
    const auto with_start = [](Device device, int axis) {
      const Tensor xs = whole_numbers({40, 40}, device);
      const auto step = [](const Tensor& total, const Tensor& x) { return std::pair{total + x, total + x}; };
      return concatenate({xs, scan(step, xs[0], xs, {.axis = axis}).second, -xs}, 1);
    };
    CHECK(occurrences(dump(with_start(Device::cpu(), 1), Stage::optimized), "assemble") == 1);
    check_against_reference(
        [&](Device device) { return std::vector{with_start(device, 0), with_start(device, 1)}; });
  }
}

#include <utility>

#include "described_machine.h"
#include "tests/jit/plan_support.h"
#include "tests/support/harness.h"

using namespace weft;
using namespace weft::planned;

namespace {

// Blocks come in fours, after at least one other step. These are those of join_runs.
constexpr int block_steps = 1056;
constexpr int group_steps = 4 * block_steps;
// Enough for a group of blocks with any combine.
constexpr int blocked_steps = 4 * 4128 + 1;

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
      const std::string optimized =
          dump(scan_runs(dynamic(counting(2, reverse), 0, "n")).second, Stage::optimized);
      REQUIRE(occurrences(optimized, "< " + std::to_string(block_steps) + ")") == 2);
      for (const int threads : {1, 5, 2}) {
        set_threads(threads);
        for (const int boundary :
             {0, block_steps, group_steps, group_steps + block_steps, 2 * group_steps, 20 * group_steps}) {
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

  TEST_CASE("blocks shorten to fit a constant length") {
    for (const int n : {1153, 1409, group_steps, group_steps + 2, 3 * group_steps - 5}) {
      CAPTURE(n);
      const bool reverse = n % 2 == 0;
      const Tensor x = counting(n, reverse);
      const Tensor last = associative_scan(join_runs, PositionRun{x, x}, {.reverse = reverse}).second;
      CHECK(is_in_blocks(last));
      CHECK(std::ranges::equal(testing::FreshCache().evaluate({last}).front().upload().to_vector<int>(),
                               x.to_vector<int>()));
    }
  }

  TEST_CASE("threads change no bit") {
    const Tensor x = whole_numbers({30 * group_steps}) / 3;
    const auto on = [&](int threads) {
      set_threads(threads);
      return associative_scan([](const Tensor& a, const Tensor& b) { return a + b; }, x).to_vector<float>();
    };
    const std::vector<float> alone = on(1);
    CHECK(std::ranges::equal(on(2), alone));
    CHECK(std::ranges::equal(on(5), alone));
  }

  TEST_CASE("blocks take any axis, with producers, consumers and captures") {
    for (const int n : {blocked_steps, blocked_steps + 9}) {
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
    CHECK(is_in_blocks(cummax(data({2, blocked_steps}), 1)));
    CHECK(!is_in_blocks(cummax(data({64, blocked_steps}), 1)));
  }

  TEST_CASE("products of matrices that do not commute") {
    check_against_reference([](Device device) {
      const Tensor choices = tensor({1, 1, 0, 1, 1, 0, 1, 1}).to(device);
      const Tensor steps =
          take(reshape(choices, {2, 2, 2}), (whole_numbers({blocked_steps}, device) > 0).to(i64));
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

  TEST_CASE("a long scan is cut into blocks inside a loop or a branch too") {
    check_against_reference([](Device device) {
      const Tensor xs = whole_numbers({2, blocked_steps}, device);
      const auto step = [](const std::pair<Tensor, Tensor>& carry, const Tensor& x) {
        const Tensor totals = cummax(x + carry.first, 0);
        return std::pair{std::pair{totals[-1], carry.second * totals[0]}, totals};
      };
      const auto [last, ys] = scan(step, std::pair{xs[0][0], whole_numbers({70000}, device)}, xs);
      const Tensor chosen = cond(xs[0][0] < 9, [&] { return cumsum(xs[1], 0); }, [&] { return xs[1]; });
      if (device == Device::cpu()) CHECK((is_in_blocks(ys) && is_in_blocks(chosen)));
      return std::vector{last.first, last.second, ys, chosen};
    });
  }

  TEST_CASE("a combine may sort, at any length") {
    check_against_reference([](Device device) {
      const auto least_three = [](const Tensor& a, const Tensor& b) {
        return slice(sort(concatenate({a, b}, 0)), 0, 0, 3);
      };
      const Tensor xs = sort(whole_numbers({40, 3}, device));
      return std::vector{associative_scan(least_three, dynamic(xs, 0, "n"))};
    });
  }

  TEST_CASE("a combine that can fail sees only real operands in blocks too") {
    const auto checked = [](const Tensor& a, const Tensor& b) { return b + floor_divide(0, a); };
    const Tensor x = counting(blocked_steps, true);  // Only the last is 0.
    CHECK(is_in_blocks(associative_scan(checked, x)));
    CHECK(std::ranges::equal(associative_scan(checked, x).to_vector<int>(), x.to_vector<int>()));
    CHECK_THROWS_AS(eval(associative_scan(checked, x, {.reverse = true})), ValueError);
  }

  TEST_CASE("rows go through the lanes in runs, whatever their number, length, type and direction") {
    for (const DType dtype : {bool_, i16, f32, f64}) {
      for (const Shape& shape : {Shape{35, 9}, Shape{33, 4}, Shape{2, 14}, Shape{7, 3}}) {
        check_against_reference([&](Device device) {
          const Tensor x = dynamic(dynamic(whole_numbers(shape, device, dtype), 0, "rows"), 1, "n");
          return std::vector{cummin(x, 1), flip(cumsum(flip(x, 1), 1), 1)};
        });
      }
    }
    const std::string code = dump(cummax(data({64, 64}), 1), Stage::code);
    CHECK(occurrences(code, "load <4 x float>") == 4);
    CHECK(occurrences(code, "store <4 x float>") == 4);
  }

  TEST_CASE("short rows take one pass, and wide steps all the lanes") {
    CHECK(cost_of(cumsum(data({5000, 8}), 1)).launches == 1);
    CHECK(occurrences(dump(cummax(data({3, 50, 256}), 1), Stage::plan), " 4 lanes") == 0);
  }

  TEST_CASE("the rows of a running product stay independent, as in a plain scan") {
    const auto product = [](const Tensor& a, const Tensor& b) { return matmul(a, b); };
    const auto step = [](const Tensor& total, const Tensor& m) {
      const Tensor next = matmul(total, m);
      return std::pair{next, next};
    };
    const auto batches = [](const Tensor& result) {
      return occurrences(dump(result, Stage::plan), "with the batch");
    };
    const Tensor ms = data({100, 4, 4});
    CHECK(batches(associative_scan(product, ms)) == batches(scan(step, data({4, 4}), ms).second));
  }

  TEST_CASE("a long loop that counts its steps is still one kernel") {
    const Tensor xs = dynamic(data({200000, 4}).to(testing::two_cores()), 0, "n");
    CHECK(cost_of(cumsum(xs, 0)).launches == 2);  // One makes the first totals.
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

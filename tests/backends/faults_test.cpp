#include <doctest/doctest.h>
#include <weft/weft.h>

#include <limits>

#include "tests/support/check.h"
#include "tests/support/harness.h"

// Data that an op cannot work on raises the same error on every device, and other data raises none.
namespace weft::testing {
namespace {

void on_each_device(void (*test)()) {
  for (const Device device : {Device::reference(), default_device()}) {
    CAPTURE(device);
    const OnDevice scope(device);
    test();
  }
}

}  // namespace

TEST_SUITE("faults") {
  TEST_CASE("a zero divisor is found in any lane") {
    on_each_device([] {
      for (const DType dtype : {u8, i32, i64}) {
        for (const int size : {1, 7, 8, 9, 67}) {
          INFO(size, " of ", ir::name(dtype));
          const auto divisors = [&](int zero_at) {
            std::vector<int> values(size, 2);
            if (zero_at >= 0) values[zero_at] = 0;
            return dynamic(tensor(values, dtype), 0, "n");
          };
          expect(floor_divide(7, divisors(-1)), std::vector<double>(size, 3));
          for (const int at : {0, size / 2, size - 1}) {
            CHECK_THROWS_AS(eval(floor_divide(7, divisors(at))), ValueError);
            CHECK_THROWS_AS(eval(sum(remainder(7, divisors(at)))), ValueError);
          }
        }
      }
    });
  }

  TEST_CASE("a window must lie inside its axis") {
    on_each_device([] {
      using Limits = std::numeric_limits<std::int64_t>;
      const Tensor x = tensor({1, 2, 3, 4, 5});
      const auto at = [](std::int64_t start) { return tensor(std::vector{start}, Shape{}); };
      expect(dynamic_slice(x, 0, at(3), 2), {4, 5});
      expect(update_slice(x, 0, at(3), tensor({8, 9})), {1, 2, 3, 8, 9});
      for (const std::int64_t start : {Limits::min(), std::int64_t{-1}, std::int64_t{4}, Limits::max()}) {
        const std::string index = "at index " + std::to_string(start);
        CHECK_THROWS_WITH_AS(eval(dynamic_slice(x, 0, at(start), 2)), doctest::Contains(index.c_str()),
                             IndexError);
        CHECK_THROWS_WITH_AS(eval(update_slice(x, 0, at(start), tensor({8, 9}))),
                             doctest::Contains(index.c_str()), IndexError);
      }
    });
  }

  TEST_CASE("a bad position is found in any lane, and reported as given") {
    on_each_device([] {
      using Limits = std::numeric_limits<std::int64_t>;
      const Tensor x = tensor({1, 2, 3, 4, 5});
      for (const int size : {1, 7, 8, 9, 67}) {
        for (const int at : {0, size / 2, size - 1}) {
          for (const std::int64_t bad : {Limits::min(), std::int64_t{-6}, std::int64_t{5}, Limits::max()}) {
            INFO(bad, " at ", at, " of ", size);
            std::vector<std::int64_t> values(size, 4);
            values[at] = bad;
            const Tensor index = dynamic(tensor(values), 0, "n");
            const std::string cause = "index " + std::to_string(bad) + " is outside an axis of size 5";
            const doctest::Contains reported(cause.c_str());
            CHECK_THROWS_WITH_AS(eval(take(x, index)), reported, IndexError);
            CHECK_THROWS_WITH_AS(eval(sum(gather(x, 0, index))), reported, IndexError);
            CHECK_THROWS_WITH_AS(eval(take(broadcast_to(unsqueeze(x, 1), {5, 40}), index)), reported,
                                 IndexError);
          }
        }
      }
    });
  }

  TEST_CASE("lanes that are masked off raise nothing") {
    on_each_device([] {
      const Tensor x = tensor({1, 2, 3, 4, 5});
      for (const int size : {1, 7, 9, 67}) {
        // Such a lane reads 0, and so has the position -100.
        const Tensor index = dynamic(tensor(std::vector(size, 102)), 0, "n") - 100;
        expect(take(x, index), std::vector<double>(size, 3));
        expect(sum(pad(take(x, index), 0, 3, 2)), {3.0 * size});
      }
    });
  }

  TEST_CASE("an empty axis has no position, and one of length 1 only its own") {
    on_each_device([] {
      for (const bool marked : {false, true}) {
        const auto table = [&](int size) {
          const Tensor x = tensor(std::vector(size, 7));
          return marked ? dynamic(x, 0, "n") : x;
        };
        expect(take(table(1), tensor({0, -1})), {7, 7});
        CHECK_THROWS_AS(eval(take(table(1), tensor({0, 1}))), IndexError);
        CHECK_THROWS_AS(eval(take(table(0), tensor({0, 0}))), IndexError);
        expect(take(table(0), arange(0)), {});
      }
    });
  }

  TEST_CASE("a body raises only if its loop runs") {
    on_each_device([] {
      const Tensor zero = tensor({0});
      const auto run = [&](int steps) {
        const auto step = [&](Tensor total, Tensor) { return total + floor_divide(1, zero); };
        return fold(step, tensor({5}), dynamic(arange(steps), 0, "steps"));
      };
      expect(run(0), {5});
      CHECK_THROWS_AS(eval(run(3)), ValueError);
    });
  }
}

}  // namespace weft::testing

#include <utility>

#include "described_machine.h"
#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

// Evaluated positions below `extent`, in no order.
Tensor scrambled(const Shape& shape, std::int64_t extent, Device device = Device::cpu()) {
  const Tensor numbers = whole_numbers(shape, device, i64);
  const Tensor serial = reshape(arange(flatten(numbers).shape(0)), shape).to(device);
  Tensor positions = remainder(serial * 7919 + numbers * 31, extent);
  eval(positions);
  return positions;
}

Tensor along_edges(const Tensor& x, const Tensor& from, const Tensor& to, Reduce how = Reduce::sum) {
  return index_reduce(x, 0, to, take(x, from) * 3, how);
}

}  // namespace

TEST_SUITE("scatter") {
  TEST_CASE("messages are made where they are combined, a row at a time") {
    const Tensor x = data({500, 32}).to(testing::two_cores());
    const Tensor to = scrambled({9000}, 500, x.device());
    const Tensor stretched = broadcast_to(unsqueeze(to.to(i32), 1), {9000, 32});
    for (const Tensor& result : {along_edges(x, to, to), scatter_add(x, 0, stretched, take(x, to) * 3)}) {
      CHECK(occurrences(dump(result, Stage::plan), "[9000,32]") == 0);
      CHECK(occurrences(dump(result, Stage::kernels), "prefetch") == 8);
      CHECK(cost_of(result).launches == 2);
    }
  }

  TEST_CASE("the rows of a mean may be shorter than those of self, after a call where they were not") {
    for (const int width : {6, 3, 0}) {
      for (const bool include_self : {true, false}) {
        check_against_reference([&](Device device) {
          const Tensor self = dynamic(whole_numbers({5, 6}, device), 1, "whole");
          const Tensor rows = dynamic(whole_numbers({3, width}, device), 1, "part");
          const Tensor index = broadcast_to(tensor({{4}, {1}, {3}}).to(device), rows.shape());
          return std::vector{scatter_reduce(self, 0, index, rows, Reduce::mean, {include_self})};
        });
      }
    }
  }

  TEST_CASE("a mean without self is made of primitive scatters, and counts rows") {
    const Tensor result =
        index_reduce(data({5, 8}), 0, scrambled({7}, 5), data({7, 8}), Reduce::mean, {false});
    CHECK(occurrences(dump(result), "axis=0 mean without_self") == 1);
    const std::string optimized = dump(result, Stage::optimized);
    CHECK(occurrences(optimized, "scatter_reduce") == 0);
    CHECK(occurrences(optimized, "axis=0 sum") == 2);
    CHECK(occurrences(optimized, "i64[5,1]") > 0);
  }

  TEST_CASE("a dead self is updated in place, and a live one is kept") {
    const Tensor x = data({100});
    const Tensor index = scrambled({3}, 100);
    const Tensor source = data({3});
    const auto twice = [&](const Tensor& self) {
      return scatter_add(scatter_add(self, 0, index, source), 0, index, source);
    };
    CHECK(cost_of(twice(x * 2)).launches == 3);
    CHECK(sum(twice(x) - x).item<float>() == 3);
    const Tensor doubled = x * 2;
    CHECK(sum(twice(doubled) - doubled).item<float>() == 3);
  }

  TEST_CASE("a carry is updated in place") {
    const auto count = [](const Tensor& bins, const Tensor& index) {
      return scatter_add(bins, 0, index, ones_like(index).to(f32));
    };
    const Tensor histogram = fold(count, data({1000}), scrambled({50, 4}, 1000));
    CHECK(occurrences(dump(histogram, Stage::optimized), "= copy") == 0);
    CHECK(sum(histogram).item<float>() == 700);
  }

  TEST_CASE("every way of sharing the work agrees with the interpreter") {
    check_against_reference([](Device device) {
      const Tensor x = whole_numbers({301, 37}, device);
      const Tensor from = scrambled({5000}, 301, device);
      const Tensor to = scrambled({5000}, 299, device);
      const Tensor wide = whole_numbers({90, 200}, device);
      const Tensor cube = whole_numbers({3, 301, 2, 20}, device);
      return std::vector{along_edges(x, from, to),
                         along_edges(x, from, to * 0 + 300),
                         along_edges(x, from, sort(to), Reduce::amin),
                         along_edges(dynamic(dynamic(x, 0, "nodes"), 1, "width"), dynamic(from, 0, "edges"),
                                     dynamic(to, 0, "edges"), Reduce::mean),
                         scatter(x, 0, broadcast_to(unsqueeze(to, 1), {5000, 37}), take(x, from)),
                         scatter(wide, 0, scrambled({70, 200}, 90, device), wide),
                         index_reduce(cube, 1, to, take(cube, from, 1), Reduce::sum),
                         scatter_add(x[{Range{}, 0}], 0, to, floor_divide(from, 7).to(f32))};
    });
  }

  TEST_CASE("narrow rows get owners only in a large destination") {
    const auto prefetches = [](std::int64_t nodes, std::int64_t width) {
      const Tensor to = scrambled({20000}, nodes, testing::two_cores());
      return occurrences(dump(along_edges(data({nodes, width}).to(to.device()), to, to), Stage::kernels),
                         "prefetch") > 0;
    };
    CHECK(!prefetches(500, 1));
    CHECK(!prefetches(500, 4));
    CHECK(prefetches(5000, 16));
    for (const std::int64_t width : {1, 3}) {
      for (const std::int64_t nodes : {300, 140001}) {
        check_against_reference([&](Device device) {
          const Tensor x = dynamic(whole_numbers({nodes, width}, device), 0, "nodes");
          const Tensor to = scrambled({20000}, nodes, device);
          return std::vector{along_edges(x, flip(to), to), along_edges(dynamic(x, 1, "width"), to, flip(to)),
                             along_edges(x, to, to * 0 + 7, Reduce::amax)};
        });
      }
    }
  }

  TEST_CASE("every way of sharing the work carries a long sum in f64") {
    constexpr std::int64_t count = 6000;
    // Crowded, counted by position, and hashed; an element, a narrow row and a wide one.
    for (const auto& [rows, width] :
         {std::pair{3, 1}, {90, 130}, {7000, 1}, {7000, 3}, {700, 20}, {60001, 1}, {60001, 9}}) {
      CAPTURE(rows);
      CAPTURE(width);
      const Tensor serial = arange(count).to(Device::cpu());
      const Tensor to =
          where(remainder(serial, 3) == 0, scrambled({count}, rows), remainder(serial, 3) * (rows / 3));
      const Tensor source = data({count, width}) * 0.2f + unsqueeze(remainder(serial, 2), 1) + arange(width);
      const Tensor self = data({rows, width});
      const Tensor each = remainder(unsqueeze(to, 1) + arange(width), rows);
      eval(to, source, each);
      const auto free = [](const Tensor& x) { return dynamic(dynamic(x, 0, "length"), 1, "width"); };
      const auto expect_near = [](const Tensor& got, const Tensor& want) {
        CHECK(max(abs(got - want) / want).item<double>() < 1e-6);  // What 32 terms in f32 may lose.
      };
      const Tensor by_rows = index_reduce(self.to(f64), 0, to, source.to(f64), Reduce::sum);
      expect_near(index_reduce(self, 0, to, source, Reduce::sum), by_rows);
      expect_near(index_reduce(free(self), 0, dynamic(to, 0, "length"), free(source), Reduce::sum), by_rows);
      const Tensor by_elements = scatter_add(self.to(f64), 0, each, source.to(f64));
      expect_near(scatter_add(self, 0, each, source), by_elements);
      expect_near(scatter_add(free(self), 0, free(each), free(source)), by_elements);
    }
  }

  TEST_CASE("a count goes beyond 2^24") {
    constexpr std::int64_t count = (1 << 24) + 1000;
    const Tensor first = broadcast_to(tensor({0}).to(Device::cpu()), {count});
    CHECK(segment_reduce(ones({count}, f32), first, 5000, Reduce::sum)[0].item<std::int64_t>() == count);
  }

  TEST_CASE("a long sum into a large tensor costs only what it writes") {
    Tensor table = data({1 << 20});
    const Tensor at = scrambled({100}, 3);
    const Tensor source = data({100});
    for (int step = 0; step < 2; ++step) {
      table = scatter_add(table, 0, at, source);
      const Stats cost = cost_of(table);
      CHECK((step == 0 || cost.copied_bytes == 0));
    }
    CHECK(occurrences(dump(scatter_add(table, 0, at, source), Stage::kernels), "1048576]") == 0);
    CHECK(sum(table).item<float>() == (1 << 19) + 100);
  }

  TEST_CASE("threads change no bit") {
    const Tensor x = sin(arange(400 * 64).to(f32)).to(Device::cpu());
    const Tensor index = scrambled({20000}, 400);
    const auto on = [&](int threads) {
      set_threads(threads);
      return along_edges(reshape(x, {400, 64}), flip(index), index).to_vector<float>();
    };
    const std::vector<float> alone = on(1);
    CHECK(std::ranges::equal(on(2), alone));
    CHECK(std::ranges::equal(on(5), alone));
  }

  TEST_CASE("a bad index among many rows is an error") {
    const Tensor x = data({500, 32});
    const Tensor good = scrambled({9000}, 500);
    const Tensor bad = where(arange(9000).to(Device::cpu()) == 8999, 500, good);
    CHECK_THROWS_WITH_AS(eval(along_edges(x, good, bad)), doctest::Contains("index_reduce: index 500 "),
                         IndexError);
    CHECK_THROWS_WITH_AS(eval(along_edges(x, bad, good)), doctest::Contains("take: index 500 "), IndexError);
  }

  TEST_CASE("scatters and sorts run inside loops") {
    check_against_reference([](Device device) {
      std::vector<Tensor> results;
      for (const Shape& shape : {Shape{1, 5}, Shape{67, 5}, Shape{3, 200}}) {
        const Tensor init = whole_numbers(shape, device);
        const Tensor indices = scrambled({6, shape[0], 3}, shape[1].value(), device);
        const auto reread = [](const Tensor& state, const Tensor& index) {
          const Tensor next = scatter_add(state, 1, index, gather(state, 1, flip(index, 1)));
          return std::pair{next, scatter(state, 1, index, flip(state, 1))};
        };
        const auto [last, all] = scan(reread, init, indices);
        const auto reorder = [](const Tensor& state, const Tensor& index) {
          return scatter(sort(state), 1, index, index.to(f32));
        };
        const auto in_place = [](const Tensor& state, const Tensor& index) {
          return scatter_add(state, 1, index, gather(state, 1, flip(index, 1)));
        };
        results.insert(results.end(),
                       {last, all, fold(reorder, init, indices), fold(in_place, init + 1, indices)});
      }
      return results;
    });
  }

  TEST_CASE("a long row that threads sort is stable") {
    check_against_reference([](Device device) {
      const Tensor x = whole_numbers({5000}, device);
      return std::vector{argsort(x), topk(x, 3000).second};
    });
  }
}

}  // namespace weft::planned

// Results that take over the memory of an input.
#include <thread>

#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

Tensor row_of(int value) { return tensor(std::vector<float>(64, static_cast<float>(value)), {1, 64}); }

std::vector<int> first_column(const Tensor& rows) {
  const std::vector<int> all = rows.to_vector<int>();
  std::vector<int> column;
  for (std::size_t i = 0; i < all.size(); i += 64) column.push_back(all[i]);
  return column;
}

Tensor table_of(float value) { return tensor(std::vector<float>(4096, value)); }

TEST_SUITE("in place") {
  TEST_CASE("appending copies a bounded multiple of the final size, with or without jit") {
    const auto append = [](const Tensor& rows, const Tensor& row) { return concatenate({rows, row * 2}); };
    const auto jitted = transforms::jit(append);
    for (const bool is_jitted : {false, true}) {
      Tensor rows = row_of(0);
      std::vector<int> wanted{0};
      reset_stats();
      for (int i = 1; i < 500; ++i) {
        rows = is_jitted ? jitted(rows, row_of(i)) : append(rows, row_of(i));
        wanted.push_back(2 * i);
        REQUIRE(sum(rows).item<int>() == 64 * i * (i + 1));
      }
      CHECK(first_column(rows) == wanted);
      CHECK(stats().copied_bytes > 0);
      CHECK(stats().copied_bytes <= 3 * 500 * 64 * 4);
      const Tensor longer = append(dynamic(rows, 0, "n"), row_of(0));
      CHECK(longer.data<float>().data() == rows.data<float>().data());
    }
  }

  TEST_CASE("two tensors that grow from one do not see each other") {
    const auto append = [](const Tensor& rows, int value) {
      Tensor longer = concatenate({dynamic(rows, 0, "n"), row_of(value)});
      eval(longer);
      return longer;
    };
    Tensor stem = row_of(0);
    for (int i = 1; i < 6; ++i) stem = append(stem, i);
    std::vector<Tensor> branches(4);
    {
      std::vector<std::jthread> threads;
      threads.reserve(4);
      for (int i = 0; i < 4; ++i)
        threads.emplace_back([&, i] { branches[i] = append(append(stem, 10 + i), 20 + i); });
    }
    CHECK(first_column(stem) == std::vector{0, 1, 2, 3, 4, 5});
    for (int i = 0; i < 4; ++i)
      CHECK(first_column(branches[i]) == std::vector{0, 1, 2, 3, 4, 5, 10 + i, 20 + i});
  }

  TEST_CASE("borrowed memory is neither extended nor overwritten") {
    std::vector<float> host(4097, 1);
    const Tensor longer = concatenate({dynamic(borrow(host.data(), {4096}), 0, "n"), tensor({5.F})});
    const Tensor updated = scatter_add(borrow(host.data(), {4096}), 0, tensor({3}), tensor({1.F}));
    CHECK(longer.to_vector<int>().back() == 5);
    CHECK(updated.to_vector<int>()[3] == 2);
    CHECK(host == std::vector<float>(4097, 1));
  }

  TEST_CASE("an update writes over an input that nothing else can reach") {
    const auto jitted =
        transforms::jit([](const Tensor& t, const Tensor& at) { return update_slice(t, 0, at, ones({2})); });
    Tensor table = table_of(0);
    reset_stats();
    for (int i = 0; i < 3; ++i) {
      table = scatter_add(table, 0, tensor({7, 7, 4095}), tensor({1.F, 2.F, 4.F}));
      eval(table);
      table = jitted(table, tensor(100 + 2 * i));
      eval(table);
    }
    CHECK(stats().copied_bytes == 0);
    CHECK(stats().peak_bytes < 4096);
    CHECK(table.to_vector<int>()[7] == 9);
    CHECK(sum(table).item<int>() == 27);
  }

  TEST_CASE("an input that can still be read is copied") {
    const auto update = [](const Tensor& t) { return scatter_add(t, 0, tensor({0}), tensor({1.F})); };
    Tensor table = table_of(1);
    Tensor reader;
    SUBCASE("by a handle") { reader = table; }
    SUBCASE("by a pending op") { reader = table * 1; }
    SUBCASE("by a view") { reader = flip(table, 0); }
    SUBCASE("by a marked alias") { reader = dynamic(table, 0, "n"); }
    table = update(table);
    CHECK(cost_of(table).copied_bytes == 4096 * 4);
    CHECK(table.to_vector<int>()[0] == 2);
    CHECK(sum(reader).item<int>() == 4096);
  }

  TEST_CASE("an update that reads its own input sees the old elements") {
    const auto shift =
        transforms::jit([](const Tensor& t) { return update_slice(t, 0, tensor(1), slice(t, 0, 0, 4095)); });
    Tensor table = arange(4096).to(f32);
    eval(table);
    table = shift(table);
    CHECK(sum(table).item<int>() == 4094 * 4095 / 2);
  }

  TEST_CASE("an update in place that fails, fails again") {
    Tensor table = table_of(0);
    table = scatter_add(table, 0, tensor({0, 4096}), ones({2}));
    CHECK_THROWS_AS(eval(table), IndexError);
    CHECK_THROWS_AS(eval(table + 1), IndexError);
  }

  TEST_CASE("an update that is refused before it runs loses nothing") {
    Tensor table = tensor(std::vector<std::int16_t>(4096, 3));
    table = scatter_add(table, 0, tensor({1}), ones({1}, i16));
    {
      const NoCompiles ban;
      CHECK_THROWS_AS(eval(table), CompileError);
    }
    CHECK(table.to_vector<int>()[1] == 4);
  }

  TEST_CASE("threads that read one update apply it once") {
    for (int round = 0; round < 50; ++round) {
      const Tensor table = scatter_add(table_of(0), 0, zeros({50'000}, i32), ones({50'000}));
      std::vector<int> totals(4);
      {
        std::vector<std::jthread> threads;
        threads.reserve(4);
        for (int i = 0; i < 4; ++i)
          threads.emplace_back([&, i] { totals[i] = (i % 2 == 0 ? table : table * 1).to_vector<int>()[0]; });
      }
      REQUIRE(totals == std::vector(4, 50'000));
    }
  }

  TEST_CASE("weights that are updated in place are packed again") {
    const Tensor x = ones({8, 64});
    Tensor weights = tensor(std::vector<float>(64 * 64, 1), {64, 64});
    CHECK(sum(matmul(x, weights)).item<int>() == 8 * 64 * 64);
    weights = update_slice(weights, 0, tensor(0), zeros({32, 64}));
    CHECK(cost_of(weights).copied_bytes == 0);
    CHECK(sum(matmul(x, weights)).item<int>() == 8 * 32 * 64);
  }
}

}  // namespace
}  // namespace weft::planned

#include "tests/lazy/blame.h"
#include "tests/support/check.h"

using namespace weft;

TEST_SUITE("scatter and sort") {
  TEST_CASE("the last write wins, and self is unchanged") {
    const Tensor self = tensor({1, 2, 3});
    expect(scatter(self, 0, tensor({2, 0, 2}, u8), tensor({7, 8, 9})), {8, 2, 9});
    expect(self, {1, 2, 3});
  }

  TEST_CASE("an integer mean rounds down, and its count does not wrap") {
    expect(segment_reduce(tensor({-1, -2, 1, 2}), tensor({0, 0, 2, 2}), 3, Reduce::mean), {-2, 0, 1});
    expect(segment_reduce((arange(256) < 200).to(u8), zeros({256}, i32), 1, Reduce::mean), {0});
  }

  TEST_CASE("nor does its total") {
    expect(segment_reduce(full({3}, 100, u8), zeros({3}, i32), 1, Reduce::mean), {100});
    expect(index_reduce(tensor({-100}, i8), 0, tensor({0, 0}), tensor({-100, -101}, i8), Reduce::mean),
           {-101});
    expect(segment_reduce(tensor({2'000'000'000, 2'000'000'002}), tensor({0, 0}), 1, Reduce::mean),
           {2'000'000'001});
  }

  TEST_CASE("a long sum is as accurate as sum") {
    constexpr int n = 20'000;
    const Tensor tenths = full({n}, 0.1f, f32);
    const Tensor first = zeros({n}, i32);
    expect(segment_reduce(tenths, first, 1, Reduce::mean) * 10, {1}, 2e-7);
    expect(segment_reduce(tenths, dynamic(first, 0, "n"), 1, Reduce::sum), {2000}, 2e-7);
    expect(segment_reduce(full({n}, 0.1f, f16), first, 1, Reduce::mean), {0x1.998p-4});
    expect(grad([&](const Tensor& table) { return sum(table[first] * tenths); })(ones({2}, f32)), {2000, 0},
           2e-7);
    for (const int size : {1, 5000}) {
      const Tensor counts = full({size}, 0x1p24, f32);
      expect(scatter_add(counts, 0, zeros({100}, i32), ones({100}, f32))[0], {0x1p24 + 100});
    }
  }

  TEST_CASE("and so it is in a loop and under vmap") {
    const auto count = [](const Tensor& bins, const Tensor& at) {
      return scatter_add(bins, 0, at, ones(at.shape(), f32));
    };
    for (const int n : {80, 300}) {
      const Tensor at = broadcast_to(remainder(arange(n), 2), {3, n});
      const Tensor bins = full({2}, 0x1p24, f32);
      const std::vector<double> want(2, 0x1p24 + 1.5 * n);
      expect(fold(count, bins, at), want);
      expect(vmap([&](const Tensor& own) { return fold(count, own, at); })(broadcast_to(bins, {19, 2}))[-1],
             want);
    }
  }

  TEST_CASE("half types round once") {
    expect(segment_reduce(ones({1024}, bf16), zeros({1024}, i64), 1, Reduce::sum), {1024});
  }

  TEST_CASE("bad arguments are refused at once") {
    const Tensor x = zeros({2, 3});
    const Tensor at = zeros({2, 3}, i64);
    const Tensor rows = zeros({2}, i64);
    expect_blame<TypeError>([&] { scatter(x, 0, x, x); }, "scatter", "must be an integer");
    expect_blame<TypeError>([&] { scatter_add(x, 0, at, at); }, "scatter_add", "f32[2,3] and i64[2,3]");
    expect_blame<TypeError>([&] { scatter_add(x > 0, 0, at, x > 0); }, "scatter_add", "bool[2,3]");
    expect_blame<ShapeError>([&] { scatter(x, 2, at, x); }, "scatter", "axis 2");
    expect_blame<ShapeError>([&] { scatter(x, 0, rows, x); }, "scatter", "one rank");
    expect_blame<ShapeError>([&] { scatter(x, 0, at, zeros({1, 3})); }, "scatter",
                             "source f32[1,3] along axis 0");
    expect_blame<ShapeError>([&] { scatter(zeros({2, 2}), 0, at, x); }, "scatter", "f32[2,2] along axis 1");
    expect_blame<ShapeError>([&] { index_reduce(x, 0, at, x, Reduce::sum); }, "index_reduce", "vector");
    expect_blame<ShapeError>([&] { index_reduce(x, 1, rows, x, Reduce::sum); }, "index_reduce", "[2,2]");
    expect_blame<ValueError>([&] { segment_reduce(x, rows, -1, Reduce::sum); }, "segment_reduce", "-1");
    expect_blame<ShapeError>([&] { topk(x, 4); }, "topk", "fewer than 4");
    expect_blame<ValueError>([&] { topk(x, -1); }, "topk", "-1");
    expect_blame<ShapeError>([&] { sort(x, 2); }, "sort", "axis 2");
  }

  TEST_CASE("an index outside is refused on evaluation") {
    const Tensor x = ones({2});
    const Tensor at = tensor({0, 2});
    expect_blame<IndexError>([&] { eval(scatter(x, 0, at, x)); }, "scatter",
                             "index 2 is outside an axis of size 2");
    expect_blame<IndexError>([&] { eval(scatter_add(x, 0, -at, x)); }, "scatter_add", "index -2 ");
    expect_blame<IndexError>([&] { eval(segment_reduce(x, at, 1, Reduce::mean)); }, "segment_reduce",
                             "size 1");
    expect(x, {1, 1});
  }

  TEST_CASE("NaN is the greatest, and ties keep their order both ways") {
    const Tensor x = tensor({0.f, not_a_number, -0.f, inf, -not_a_number, -1.f});
    expect(argsort(x), {5, 0, 2, 3, 1, 4});
    expect(argsort(x, 0, {.descending = true}), {1, 4, 3, 0, 2, 5});
    expect(topk(x, 3).first, {not_a_number, not_a_number, inf});
    CHECK(topk(x, 0).second.shape() == Shape{0});
  }

  TEST_CASE("topk gives the smallest in the order of sort") {
    const auto smallest = [](const Tensor& x) { return topk(x, 2, 0, {.largest = false}).second; };
    expect(smallest(tensor({3.f, 1.f, 2.f, not_a_number})), {1, 2});
    expect(smallest(tensor({5, -128, 0, 0}, i8)), {1, 2});
    expect(smallest(tensor({5, 0, 255, 1}, u8)), {1, 3});
  }
}

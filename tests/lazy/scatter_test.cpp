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
}

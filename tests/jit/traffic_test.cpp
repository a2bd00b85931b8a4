// What spares memory traffic: slices that move toward their producers, transposes that walk in squares, and
// rows that look ahead.
#include <regex>

#include "check.h"
#include "described_machine.h"
#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

TEST_CASE("rows that nobody reads are not computed") {
  const Tensor x = data({3, 500, 64});
  const Tensor w = data({64, 64});
  const Tensor hidden = x + matmul(layer_norm(x, w[0], w[1]), w);
  const Tensor first = (hidden + matmul(gelu(hidden), w))[{Range{}, 0}];
  CHECK(cost_of(first).peak_bytes < 500 * 64 * 4);
}

TEST_CASE("a pushed slice takes the same elements") {
  for (const bool marked : {false, true}) {
    check_against_reference([&](Device device) {
      Tensor x = whole_numbers({4, 30, 20}, device);
      if (marked) x = dynamic(x, 1, "n");
      const auto product = [&](int columns) { return matmul(x, whole_numbers({20, columns}, device)); };
      const Tensor shared = product(11);
      const Tensor square = matmul(x, matrix_transpose(x));
      const Tensor ramp = reshape(arange(x.shape(1)).to(f32).to(device), {-1, 1});
      return std::vector{(product(9) * ramp)[{Range{}, -1}],
                         product(10)[{Range{1, 3}, Range{2, 29, 3}, Range{4, 9}}],
                         product(12)[{Range{}, Range{3, 20}}][{Range{}, Range{2, 9, 2}}],
                         shared[{0, Range{0, 5}}] + shared[{0, Range{5, 10}}],
                         (square + matrix_transpose(square))[{Range{}, 7}],
                         flip(product(13), {1})[{2, 3}],
                         reshape(product(14), {4, -1, 2, 7})[{Range{}, 5, 1}],
                         (x - unsqueeze(max(x, 1), 1))[{Range{}, 4, Range{0, 3}}],
                         concatenate({product(15), x}, 2)[{Range{}, 6, Range{10, 20}}]};
    });
  }
}

TEST_CASE("short axes between strided lanes are walked in one pass") {
  using Move = Tensor (*)(const Tensor&);
  const std::vector<std::pair<Shape, Move>> moves{
      {{3001, 17}, [](const Tensor& x) { return transpose(flip(x, 1)) + 1; }},
      {{2, 1501, 2, 3}, [](const Tensor& x) { return transpose(x, {3, 2, 0, 1}) + 1; }},
      {{1, 301, 15, 15}, [](const Tensor& x) { return max_pool2d(x, 3); }}};
  for (const auto& [shape, move] : moves) {
    check_against_reference([&, shape = shape, move = move](Device device) {
      return std::vector{move(whole_numbers(shape, device))};
    });
    // A level of the grid would be a pass over all of the input for each of its positions.
    CHECK(occurrences(dump(move(data(shape)), Stage::kernels), "grid i") == 0);
  }
}

TEST_CASE("a deep product of a few columns runs in tiles") {
  const auto gram = [](Device device) {
    const Tensor x = whole_numbers({5001, 7}, device);
    return std::vector{matmul(transpose(x), x)};
  };
  check_against_reference(gram);
  CHECK(occurrences(dump(gram(Device::cpu()), Stage::optimized), "tiled_matmul") == 1);
}

TEST_CASE("f16 is compared as f32, in vectors") {
  const Tensor x = whole_numbers({8, 512}, Device::cpu(), f16);
  const std::string code = dump(max(x, -1), Stage::code);
  CHECK(occurrences(code, "fcmp") > 0);
  CHECK_FALSE(std::regex_search(code, std::regex("fcmp \\w+ <\\d+ x half>")));
  CHECK(max(x, -1).to_vector<float>() == std::vector<float>(8, 2));
}

TEST_CASE("transposes are right at the edges of their squares") {
  for (const DType dtype : {f32, f64, i8}) {
    for (const auto& [rows, columns] : {std::pair{64, 64}, {65, 131}, {17, 70}, {130, 67}}) {
      const bool marked = rows > 64;
      check_against_reference([&, rows = rows, columns = columns](Device device) {
        Tensor x = whole_numbers({2, rows, columns}, device, dtype);
        if (marked && dtype == f32) x = dynamic(dynamic(x, 1, "m"), 2, "n");
        return std::vector{matrix_transpose(x), transpose(x, {2, 0, 1}) * 2 + x[{0, Range{}, 0}]};
      });
    }
  }
}

TEST_CASE("the dearest pass over a row fetches the next, if the rows are too many for the cache") {
  const auto prefetches = [](int rows) {
    return occurrences(dump(softmax(data({rows, 333}).to(testing::two_cores()), 1), Stage::kernels),
                       "prefetch");
  };
  CHECK(prefetches(10) == 0);
  CHECK(prefetches(1000) > 0);
  const auto result = [](Device device) { return softmax(whole_numbers({1000, 333}, device), 1); };
  expect(result(Device::cpu()), result(Device::reference()).to_vector<double>(), 1e-6);
}

}  // namespace
}  // namespace weft::planned

#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t greatest = std::numeric_limits<std::int64_t>::max();

using Bound = std::optional<std::int64_t>;

// The positions of Python's range(size)[start:stop:step], by the rule in its language reference.
std::vector<double> python_slice(std::int64_t size, Bound start, Bound stop, int step) {
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = low + size;
  const auto adjust = [&](std::int64_t bound) {
    return std::clamp(bound < 0 ? bound + size : bound, low, high);
  };
  const std::int64_t first = start ? adjust(*start) : (step > 0 ? low : high);
  const std::int64_t end = stop ? adjust(*stop) : (step > 0 ? high : low);
  std::vector<double> positions;
  for (std::int64_t i = first; step > 0 ? i < end : i > end; i += step)
    positions.push_back(static_cast<double>(i));
  return positions;
}

Tensor cube() { return reshape(arange(24), {2, 3, 4}); }

}  // namespace

TEST_SUITE("indexing") {
  TEST_CASE("slices are Python's, at any bound and step") {
    const std::vector<Bound> bounds{std::nullopt, least, -7, -5, -2, -1, 0, 1, 4, 5, greatest};
    for (const int size : {0, 1, 5}) {
      const Tensor x = arange(size);
      for (const int step : {1, 2, -1, -3, std::numeric_limits<int>::min()}) {
        for (const Bound start : bounds) {
          for (const Bound stop : bounds) {
            INFO("range(", size, ")[", start.value_or(99), ":", stop.value_or(99), ":", step,
                 "], where 99 is none");
            const std::vector<double> want = python_slice(size, start, stop, step);
            expect(slice(x, 0, start, stop, step), want);
            CHECK(slice(dynamic(x, 0, "n"), 0, start, stop, step).size() == want.size());
          }
        }
      }
    }
  }

  TEST_CASE("nested slices keep their size simple") {
    Tensor x = dynamic(arange(100), 0, "n");
    for (int i = 0; i < 40; ++i) x = x[Range{1, -1}];
    CHECK(dump(x).find("i64[max(n-80,0)]") != std::string::npos);
  }

  TEST_CASE("positions and ranges index the leading axes") {
    expect(cube()[1][-1], {20, 21, 22, 23});
    expect(cube()[{-1, 0, 2}], {14});
    expect(cube()[{Range{}, 1, Range{1, 3}}], {5, 6, 17, 18});
    expect(cube()[{0, Range{.step = -1}, -1}], {11, 7, 3});
    expect(select(cube(), -1, cube().shape(-1) - 1), {3, 7, 11, 15, 19, 23});
    CHECK(cube()[{Range{1}, 1}].shape() == Shape{1, 4});
  }

  TEST_CASE("a position may be data") {
    expect(cube()[{tensor(1), tensor(-1, i8)}], {20, 21, 22, 23});
    expect(cube()[{Range{}, tensor(-3), tensor(2, u8)}], {2, 14});
    const Tensor table = tensor({1.f, 10.f, 100.f});
    expect(fold([&](Tensor total, Tensor t) { return total + table[t]; }, zeros({}), arange(-1, 2)), {111});
  }

  TEST_CASE("a tensor of positions takes the place of its axis") {
    const Tensor x = reshape(arange(6), {3, 2});
    const Tensor rows = x[tensor({{2, 0}, {-2, 2}})];
    CHECK(rows.shape() == Shape{2, 2, 2});
    expect(rows, {4, 5, 0, 1, 2, 3, 4, 5});
    expect(x[{Range{1}, tensor({1, 1, 0})}], {3, 3, 2, 5, 5, 4});
    expect(x.outer_index({tensor({2, 0}), tensor({1, 0})}), {5, 4, 1, 0});
    CHECK(cube().outer_index({0, Range{}, tensor({1, 2})}).shape() == Shape{3, 2});
  }

  TEST_CASE("index tensors pair up and broadcast, as in NumPy") {
    const Tensor scores = tensor({{1.f, 2.f}, {3.f, 4.f}});
    expect(scores[{arange(2), tensor({1, 0})}], {2, 3});
    expect(scores[{tensor({{-1}, {0}}), tensor({1, -2, 1}, i8)}], {4, 3, 4, 2, 1, 2});
    expect(cube()[{tensor({1, 0}), tensor(2), tensor({0, -1})}], {20, 11});
    CHECK(scores[{arange(0), arange(0)}].shape() == Shape{0});
    expect_blame<ShapeError>([&] { scores[{arange(2), tensor({0, 0, 0})}]; }, "take", "[3]");
    expect_blame<IndexError>([&] { eval(scores[{tensor({0}), tensor({2})}]); }, "take", "index 2 ");
    expect_blame<IndexError>([&] { eval(scores[{tensor({1}), tensor({-3})}]); }, "take", "index -3 ");
  }

  TEST_CASE("their axes take their place, or come first if a range parts them") {
    const Tensor two = tensor({1, 0});
    expect(cube()[{Range{}, two, tensor({2, 3})}], {6, 3, 18, 15});
    expect(cube()[{two, Range{}, tensor({2, 3})}], {14, 18, 22, 3, 7, 11});
    expect(cube()[{1, Range{}, two}], {13, 17, 21, 12, 16, 20});
    expect(cube()[{tensor(1), Range{}, two}], {13, 17, 21, 12, 16, 20});
    expect(cube()[{Range{}, 1, two}], {5, 4, 17, 16});
    const Tensor x = zeros({3, 4, 5, 6});
    CHECK(x[{Range{}, two, Range{}, 0}].shape() == Shape{2, 3, 5});
    CHECK(x[{Range{}, two, 0, two}].shape() == Shape{3, 2});
    CHECK(x[{Range{}, two, two, Range{1}}].shape() == Shape{3, 2, 5});
  }

  TEST_CASE("an ellipsis stands for the other axes, and newaxis adds one") {
    expect(cube()[{ellipsis, 1}], {1, 5, 9, 13, 17, 21});
    expect(cube()[{1, ellipsis, 0, Range{2}}], {14, 15});
    CHECK(cube()[{newaxis, Range{}, ellipsis, newaxis}].shape() == Shape{1, 2, 3, 4, 1});
    const Tensor five = zeros({5}, i64);
    CHECK(cube()[{ellipsis, five, five}].shape() == Shape{2, 5});
    // Both part the index tensors, even where the ellipsis stands for no axis.
    CHECK(cube()[{Range{}, five, ellipsis, five}].shape() == Shape{5, 2});
    CHECK(cube()[{Range{}, five, newaxis, five}].shape() == Shape{5, 2, 1});
  }

  TEST_CASE("paired indices take symbolic sizes, gradients and vmap") {
    const auto picked = [](const Tensor& scores, const Tensor& labels) {
      return sum(scores[{arange(scores.shape(0)), labels}]);
    };
    const auto jitted = jit(picked);
    reset_stats();
    for (const int n : {2, 3, 5}) {
      const Tensor scores =
          dynamic(dynamic(tensor(std::vector<float>(n * (n + 1UL), 2), {n, n + 1}), 0, "n"), 1, "m");
      expect(jitted(scores, dynamic(tensor(std::vector(n, -1)), 0, "n")), {2.0 * n});
    }
    CHECK_COUNT(stats().compiles == 1);
    expect(grad(picked)(ones({2, 3}), tensor({2, -3})), {0, 0, 1, 1, 0, 0});
    expect(vmap(picked)(cube(), tensor({{0, 0, 0}, {3, 2, 1}})), {12, 54});
  }

  TEST_CASE("a bad position is refused at once") {
    const Tensor x = cube();
    expect_blame<IndexError>([&] { x[2]; }, "index", "index 2 is outside axis 0 of i64[2,3,4]");
    expect_blame<IndexError>([&] { x[{0, -4}]; }, "index", "index -4 is outside axis 1");
    expect_blame<IndexError>([&] { select(x, 0, least); }, "select", std::to_string(least));
    expect_blame<IndexError>([&] { select(x, 0, greatest); }, "select", std::to_string(greatest));
    expect_blame<IndexError>([] { arange(0)[0]; }, "index", "size 0");
    expect_blame<IndexError>([&] { x[{0, 0, 0, 0}]; }, "index", "too many");
    expect_blame<ValueError>([&] { x[Range{.step = 0}]; }, "index", "step");
    expect_blame<TypeError>([&] { x[tensor(0.f)]; }, "take", "f32[]");
    expect_blame<TypeError>([&] { x[tensor(true)]; }, "take", "bool[]");
    expect_blame<ShapeError>([&] { take(x, arange(2), 3); }, "take", "axis 3");
    expect_blame<TypeError>([&] { gather(x, 0, x / 2); }, "gather", "f32[2,3,4]");
    expect_blame<ShapeError>([&] { gather(x, 0, x[0]); }, "gather", "i64[2,3,4] and the index i64[3,4]");
    expect_blame<ShapeError>([&] { gather(x, 0, swapaxes(x, 1, 2)); }, "gather", "along axis 1");
    expect_blame<TypeError>([&] { dynamic_slice(x, 0, 0.5, 1); }, "dynamic_slice", "integer");
    expect_blame<ValueError>([&] { dynamic_slice(x, 0, 0, -1); }, "dynamic_slice", "-1");
    expect_blame<ShapeError>([&] { update_slice(x, 0, 0, x[0]); }, "update_slice", "i64[3,4]");
  }

  TEST_CASE("a bad position that is data is refused on evaluation, with the value as given") {
    const Tensor x = arange(3);
    expect_blame<IndexError>([&] { eval(x[tensor(3)]); }, "take", "index 3 is outside an axis of size 3");
    expect_blame<IndexError>([&] { eval(x[tensor(-5)]); }, "take", "index -5 ");
    expect_blame<IndexError>([&] { eval(x[tensor(~std::uint64_t{0})]); }, "take", "size 3");
    expect_blame<IndexError>([&] { eval(take(x, tensor({0, 7}))); }, "take", "index 7 ");
    expect_blame<IndexError>([&] { eval(take(x, tensor({8, 0}))); }, "take", "index 8 ");
    expect_blame<IndexError>([&] { eval(gather(x, 0, tensor({0, -1}))); }, "gather", "index -1 ");
    const auto look_up = [&] {
      eval(jit([](Tensor table, Tensor at) { return table[at]; })(x, tensor({9})));
    };
    CHECK_THROWS_WITH_AS(look_up(), doctest::Contains("take: index 9 "), IndexError);
    expect_blame<IndexError>([&] { eval(dynamic_slice(x, 0, -1, 1)); }, "dynamic_slice", "-1");
    expect_blame<IndexError>([&] { eval(update_slice(x, 0, tensor(2), arange(2))); }, "update_slice", "2");
  }
}

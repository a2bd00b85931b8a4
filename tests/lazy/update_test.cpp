#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

using Indices = std::vector<Tensor::Index>;
using Update = Tensor (Tensor::Selection::*)(const Operand&) const;

const Range all_but_ends{1, -1};

Tensor counting(const Shape& shape, DType dtype = f32) {
  return reshape(arange(zeros(shape).size()), shape).to(dtype);
}

// One of each way to select from [3, 4, 5], some with elements that repeat.
std::vector<Indices> selections() {
  const Tensor three = tensor({2, -1, 2});
  const Tensor column = tensor({{1}, {-3}}, i8);
  return {{},
          {-1},
          {Range{}, all_but_ends, Range{-2, 0, -1}},
          {tensor(-2), Range{}, Dim(3)},
          {ellipsis, tensor(4, u8), newaxis},
          {Range{.step = -2}, 1, Range{1, {}, 3}},
          {Range{2, 1}, 0},
          {Range{}, three},
          {column, three},
          {three, Range{1, {}, 2}, column},
          {Range{1}, three, ellipsis, three},
          {0, newaxis, tensor(1), three},
          {arange(0), Range{}, 1},
          {three, Range{-2, 0, -1}, all_but_ends},
          {column, Range{}, Range{2}}};
}

// What the update does, element by element, to the positions that reading gives.
void expect_update(const Indices& indices, Update update, double (*combine)(double, double)) {
  const Tensor x = counting({3, 4, 5});
  const Tensor positions = x.at(indices).get();
  const Tensor value = remainder(counting(positions.shape()) * 7, 11) * 6 - 3;
  std::vector<double> want = x.to_vector<double>();
  const std::vector<double> updates = value.to_vector<double>();
  for (auto next = updates.begin(); const int position : positions.to_vector<int>())
    want[position] = combine(want[position], *next++);
  expect((x.at(indices).*update)(value), want, 1e-6);
}

int count_of(const std::string& op, const Tensor& x) {
  const std::string text = dump(x);
  int count = 0;
  for (auto at = text.find("= " + op + " "); at != std::string::npos; at = text.find("= " + op + " ", at + 1))
    ++count;
  return count;
}

}  // namespace

TEST_SUITE("updates") {
  TEST_CASE("an update reaches the elements that the same indices read, in order") {
    for (int number = 0; const Indices& indices : selections()) {
      INFO("selection ", number);
      expect_update(indices, &Tensor::Selection::set, [](double, double b) { return b; });
      expect_update(indices, &Tensor::Selection::add, [](double a, double b) { return a + b; });
      if (number++ % 3 != 2) continue;
      expect_update(indices, &Tensor::Selection::mul, [](double a, double b) { return a * b; });
      expect_update(indices, &Tensor::Selection::min, [](double a, double b) { return std::min(a, b); });
      expect_update(indices, &Tensor::Selection::max, [](double a, double b) { return std::max(a, b); });
    }
  }

  TEST_CASE("values broadcast and promote") {
    const Tensor x = zeros({2, 3}, i32);
    expect(x.at({Range{}, Range{1}}).set(tensor({{1}, {2}})), {0, 1, 1, 0, 2, 2});
    expect(x.at(0).set(tensor({{{1, 2, 3}}})), {1, 2, 3, 0, 0, 0});
    expect(x.at({tensor({1, 1, 0}), -1}).add(2), {0, 0, 2, 0, 0, 4});
    expect(x.at({1, 1}).set(0.5), {0, 0, 0, 0, 0.5, 0});
    CHECK(x.at(0).set(7).dtype() == i32);
    CHECK(x.at(tensor({0})).add(ones({3}, f64)).dtype() == f64);
    CHECK(zeros({2}, f16).at(tensor({0})).mul(0.5).dtype() == f16);
    const Tensor twice = tensor({0, 0, 1});
    expect(tensor({false, false, true}).at(twice).add(tensor({true, false, false})), {1, 0, 1});
    expect(tensor({true, true, false}).at(twice).mul(tensor({false, true, true})), {0, 1, 0});
    expect(ones({2}, bf16).at(twice).max(tensor({not_a_number, 3.f, 2.f}).to(bf16)), {not_a_number, 2});
    expect(tensor(3).at(ellipsis).add(1), {4});
  }

  TEST_CASE("a block is one update_slice, and points are one gather or scatter") {
    const Tensor u = counting({6, 6});
    const Tensor s = tensor({1, 2});
    eval(u);
    CHECK(count_of("update_slice", u.at({all_but_ends, all_but_ends}).set(0)) == 1);
    CHECK(count_of("update_slice", u.at({tensor(1), tensor(2)}).add(1)) == 1);
    CHECK(count_of("gather", u[{s, s}]) == 1);
    CHECK(count_of("scatter", u.at({s, s}).set(0)) == 1);
    eval(u.at({all_but_ends, all_but_ends}).set(u[{Range{2}, Range{2}}] * 2));
    reset_stats();
    eval(u.at({all_but_ends, all_but_ends}).set(u[{Range{2}, Range{2}}] * 2));
    CHECK_COUNT(stats().launches == 1);
  }

  TEST_CASE("most of a row is scattered as a whole row, whose other elements keep their bits") {
    const Tensor x = dynamic(tensor({{-0.f, 1.f, 2.f, inf}, {3.f, 4.f, 5.f, 6.f}}), 1, "n");
    const Tensor y = x.at({tensor({0, 0}), all_but_ends}).add(1);
    CHECK(dump(y).find("f32[2,n]", dump(y).find("= update_slice")) != std::string::npos);
    expect(y, {0, 3, 4, inf, 3, 4, 5, 6});
    expect(1 / y[{0, 0}], {-inf});
  }

  TEST_CASE("a stencil over the interior takes one pass in each step") {
    const auto step = [](const Tensor& u, const Tensor&) {
      return u.at({all_but_ends, all_but_ends})
          .set(u[{Range{2}, all_but_ends}] + u[{all_but_ends, Range{0, -2}}]);
    };
    const Tensor grid = tensor(std::vector<float>(20UL * 20, 1), {20, 20});
    for (const Tensor& u : {grid, dynamic(grid, 0, "n")}) {
      const Tensor last = fold(step, u, arange(2));
      CHECK_COUNT(dump(last, Stage::optimized).find("donate") == std::string::npos);
      expect(last[{1, Range{0, 3}}], {1, 3, 4});
    }
  }

  TEST_CASE("the code of a chain of blocks grows with its length") {
    const auto code = [](int count) {
      Tensor u = tensor(std::vector<float>(32UL * 32), {32, 32});
      for (int i = 0; i < count; ++i) u = u.at({Range{i, i + 3}, Range{i, i + 4}}).set(i);
      return dump(u, Stage::kernels).size();
    };
    CHECK_COUNT(code(8) < 3 * code(4));
  }

  TEST_CASE("a window has a start on each of several axes") {
    const Tensor x = counting({3, 4, 2});
    expect(dynamic_slice(x, {tensor(1), 2}, {2, 1}), {12, 13, 20, 21});
    expect(update_slice(zeros({3, 3}), {1, tensor(1, i8)}, ones({1, 2})), {0, 0, 0, 0, 1, 1, 0, 0, 0});
    expect(grad([](const Tensor& v) { return sum(dynamic_slice(v, {1, tensor(0)}, {1, 2})); })(ones({2, 3})),
           {0, 0, 0, 1, 1, 0});
  }

  TEST_CASE("points are taken from a convolution, whose axes the planner reorders") {
    const Tensor maps =
        conv2d(counting({1, 8, 4, 5}), ones({16, 8, 1, 1}) * reshape(arange(16), {16, 1, 1, 1}));
    expect(maps[{Range{}, tensor({1, 2}), tensor({0, 3})}][{0, Range{}, 0}], {560, 1360});
    expect(dynamic_slice(maps, {0, 2, 3}, {1, 1, 1})[{0, 0, 0, 0}], {1360});
  }

  TEST_CASE("one compile serves all sizes") {
    const auto border = jit([](const Tensor& u, const Tensor& i) {
      return u.at({all_but_ends, all_but_ends}).set(0).at({i, -i}).add(10);
    });
    reset_stats();
    for (const int n : {4, 2, 7}) {
      const Tensor u =
          dynamic(dynamic(tensor(std::vector<float>(n * (n + 1UL), 1), {n, n + 1}), 0, "n"), 1, "m");
      CHECK(std::ranges::count(border(u, tensor({1, 1})).to_vector<int>(), 0) == (n - 2) * (n - 1));
    }
    CHECK_COUNT(stats().compiles == 1);
  }

  TEST_CASE("gradients reach the last write, and nothing that was overwritten") {
    const Tensor weights = counting({2, 3}) + 1;
    const Indices points{tensor({1, 0, 1}), tensor({-1, 0, 2})};
    expect(grad([&](const Tensor& v) { return sum(weights * ones({2, 3}).at(points).set(v)); })(ones({3})),
           {0, 1, 6});
    expect(grad([&](const Tensor& v) { return sum(weights * ones({2, 3}).at(points).add(v)); })(ones({3})),
           {6, 1, 6});
    const Tensor x = tensor({{-1.f, 1.f, 1.f}, {1.f, 1.f, -1.f}});
    expect(grad([&](const Tensor& v) { return sum(sqrt(v).at(points).set(0)); })(x),
           {0, 0.5, 0.5, 0.5, 0.5, 0});
    expect(grad([&](const Tensor& v) { return sum(sqrt(v).at({0, 0}).set(0).at({1, Range{2}}).set(0)); })(x),
           {0, 0.5, 0.5, 0.5, 0.5, 0});
    expect(grad([&](const Tensor& v) { return sum(sqrt(v)[{tensor({0, 1}), tensor({1, 0})}]); })(x),
           {0, 0.5, 0, 0.5, 0, 0});
  }

  TEST_CASE("a loop fills a table, also for each item of a vmap") {
    const auto diagonal_from = [](const Tensor& first) {
      const auto step = [&](const Tensor& table, const Tensor& t) {
        const auto write = [&] { return table.at({t, t + first}).add(t + 1); };
        return cond(t + first < 3, write, [&] { return table; });
      };
      return fold(step, zeros({2, 3}, i64), arange(2));
    };
    expect(diagonal_from(tensor(1)), {0, 1, 0, 0, 0, 2});
    expect(vmap(diagonal_from)(tensor({0, 2})), {1, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0});
  }

  TEST_CASE("bad indices and values are refused") {
    const Tensor x = zeros({2, 5});
    const Tensor zero = tensor({0});
    // clang-format off
    expect_blame<IndexError>([&] { std::ignore = x.at({0, 5}).set(1); }, "at.set", "index 5 is outside axis 1");
    expect_blame<IndexError>([&] { std::ignore = x.at({0, 0, 0}).add(1); }, "at.add", "too many");
    expect_blame<IndexError>([&] { std::ignore = x.at({ellipsis, ellipsis}).min(1); }, "at.min", "one index");
    expect_blame<ValueError>([&] { std::ignore = x.at(Range{.step = 0}).max(1); }, "at.max", "step");
    expect_blame<TypeError>([&] { std::ignore = x.at(x > 0).mul(1); }, "at.mul", "use where");
    expect_blame<ShapeError>([&] { std::ignore = x.at(0).set(x); }, "at.set", "f32[2,5] to the selection, which has the shape [5]");
    expect_blame<ShapeError>([&] { std::ignore = x.at({arange(2), arange(3)}).set(1); }, "at.set", "i64[3]");
    expect_blame<ShapeError>([&] { dynamic_slice(x, {0, 0, 0}, {1, 1, 1}); }, "dynamic_slice", "no axis 2");
    expect_blame<ValueError>([&] { dynamic_slice(x, {0, 0}, {1}); }, "dynamic_slice", "a length for each start");
    expect_blame<ValueError>([&] { update_slice(x, {}, x); }, "update_slice", "at least one start");

    // Each of these would lie inside the flattened tensor.
    expect_blame<IndexError>([&] { eval(x.at({zero, tensor({5})}).add(1)); }, "at.add", "index 5 is outside an axis of size 5");
    expect_blame<IndexError>([&] { eval(x.at({tensor({1}), tensor({-6})}).set(1)); }, "at.set", "index -6 is outside an axis of size 5");
    expect_blame<IndexError>([&] { eval(x.at({tensor(0), tensor(7)}).set(1)); }, "at.set", "index 7 is outside an axis of size 5");
    expect_blame<IndexError>([&] { eval(x.at({tensor(-3), 0}).set(1)); }, "at.set", "index -3 is outside an axis of size 2");
    expect_blame<IndexError>([&] { eval(x[{zero, tensor({~std::uint64_t{0}})}]); }, "take", "size 5");
    expect_blame<IndexError>([&] { eval(dynamic_slice(x, {0, 4}, {1, 2})); }, "dynamic_slice", "length 2 at index 4");
    // clang-format on
  }
}

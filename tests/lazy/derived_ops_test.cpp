#include "check.h"

// Ops that are written with other ops: what they record, and that they carry symbolic sizes.
using namespace weft;

namespace {

struct Case {
  const char* name;
  Tensor (*function)(const Tensor&);
};

// Each takes a matrix.
constexpr auto cases = std::to_array<Case>({
    {"full", [](const Tensor& x) { return full(x.shape(), x.size()); }},
    {"arange", [](const Tensor& x) { return arange(x.shape(0), x.shape(1) - 2, -2); }},
    {"linspace", [](const Tensor& x) { return linspace(-1, x.shape(1), x.shape(0)); }},
    {"eye", [](const Tensor& x) { return eye(x.shape(0), x.shape(1)); }},
    {"tril", [](const Tensor& x) { return tril(x, x.shape(1) - x.shape(0)); }},
    {"one_hot", [](const Tensor& x) { return one_hot(x.to(i32), x.shape(0)); }},
    {"mean", [](const Tensor& x) { return mean(x, 0, keepdims); }},
    {"var", [](const Tensor& x) { return var(x, 1, Ddof{1}); }},
    {"any", [](const Tensor& x) { return any(x > 3, 0); }},
    {"reshape", [](const Tensor& x) { return reshape(x, {-1, 1}); }},
    {"slice", [](const Tensor& x) { return x[{Range{1, -1}, Range{-3, 100, 2}}]; }},
    {"slice backward", [](const Tensor& x) { return x[{Range{2, {}, -2}, Range{{}, 0, -1}}]; }},
    {"roll", [](const Tensor& x) { return roll(roll(x, -4, 1), 3); }},
    {"pad", [](const Tensor& x) { return pad(x, 0, 1, x.shape(1), 7); }},
    {"stack", [](const Tensor& x) { return stack({x, -x}, 1); }},
    {"split", [](const Tensor& x) { return split<2>(concatenate({x, -x}))[1]; }},
    {"tile", [](const Tensor& x) { return tile(x, {2, 1, x.shape(0)}); }},
    {"repeat", [](const Tensor& x) { return repeat(x, x.shape(1), 0); }},
    {"diagonal above", [](const Tensor& x) { return diagonal(x, 2); }},
    {"diagonal below", [](const Tensor& x) { return diagonal(x, -1); }},
    {"diag", [](const Tensor& x) { return diag(sum(x, 1), -1); }},
    {"matmul", [](const Tensor& x) { return matmul(sum(x, 1), x, sum(x, 0)); }},
});

constexpr std::array<std::pair<int, int>, 7> shapes{{{1, 1}, {3, 5}, {0, 2}, {6, 1}, {2, 0}, {0, 0}, {4, 4}}};

Tensor matrix(int rows, int columns) {
  return tensor(arange(rows * columns).to_vector<float>(), {rows, columns});
}

Tensor marked(const Tensor& x) { return dynamic(dynamic(x, 0, "rows"), 1, "columns"); }

bool records(const Tensor& x, const char* op) { return dump(x).find(op) != std::string::npos; }

}  // namespace

TEST_SUITE("derived ops") {
  TEST_CASE("one trace and one compile serve every size, 0 and 1 included") {
    for (const Case& test : cases) {
      INFO(std::string(test.name));
      reset_stats();
      const auto jitted = jit(test.function);
      for (const auto& [rows, columns] : shapes) {
        const Tensor x = matrix(rows, columns);
        const Tensor want = test.function(x.to(Device::reference()));
        const Tensor got = jitted(marked(x));
        CHECK(got.shape() == want.shape());
        expect(got, want.to_vector<double>(), 1e-6);
      }
      CHECK(stats().traces == 1);

      eval(test.function(marked(matrix(1, 1))));
      std::int64_t compiles = 0;
      for (const auto& [rows, columns] : shapes) {
        const Tensor x = marked(matrix(rows, columns));
        reset_stats();
        eval(test.function(x));
        compiles += stats().compiles;
      }
      CHECK_COUNT(compiles == 0);
    }
  }

  TEST_CASE("checks on sizes still hold when a trace is reused") {
    const auto last_max = jit([](Tensor x) { return max(x[-2]); });
    expect(last_max(marked(matrix(3, 2))), {3});
    CHECK_THROWS_AS(last_max(marked(matrix(1, 2))), IndexError);
    CHECK_THROWS_AS(last_max(marked(matrix(3, 0))), ShapeError);

    const auto squeezed = jit([](Tensor x) { return squeeze(x); });
    CHECK(squeezed(marked(matrix(1, 2))).shape() == Shape{2});
    CHECK(squeezed(marked(matrix(3, 2))).shape() == Shape{3, 2});

    const auto tail = jit([](Tensor x, Dim start) { return slice(x, 0, start); });
    expect(tail(arange(4), 1), {1, 2, 3});
    expect(tail(arange(4), -1), {3});
  }

  TEST_CASE("filling and elementwise broadcasting record no broadcast") {
    const Tensor x = marked(matrix(2, 3));
    for (const Tensor& y : {ones_like(x), full({2}, x.shape(0)), x + x[0], tril(x), var(x, 0), relu(x)}) {
      CHECK_FALSE(records(y, "broadcast"));
    }
  }

  TEST_CASE("small powers need no pow, and keep its special values") {
    const std::vector<float> bases{-inf, -2.5f, -0.f, 0.f, 1e-30f, 1.7f, 1e30f, inf, not_a_number};
    for (const float exponent : {-1.f, 0.5f, 1.f, 2.f, 3.f}) {
      const Tensor power = pow(tensor(bases), exponent);
      CHECK_FALSE(records(power, "pow"));
      const std::vector<float> got = power.to_vector<float>();
      for (std::size_t i = 0; i < bases.size(); ++i) {
        const float want = std::pow(bases[i], exponent);
        INFO(bases[i], " to the power ", exponent, " is ", got[i]);
        CHECK((std::isnan(want) ? std::isnan(got[i]) : std::signbit(got[i]) == std::signbit(want)));
        if (!std::isnan(want)) CHECK((got[i] == want || std::abs(got[i] / want - 1) < 2e-7f));
      }
    }
  }

  TEST_CASE("variance survives a mean that f32 cannot hold") {
    expect(var(tensor({16'777'213.f, 16'777'214.f})), {0.25}, 1e-6);
    expect(var(tensor({2'000'000'001, 2'000'000'002, 2'000'000'003}), Ddof{1}), {1}, 1e-6);
    expect(stddev(full({7}, 1234.567f)), {0}, 1e-6);
    expect(var(tensor({-3e38f, 3e38f})), {inf});
  }

  TEST_CASE("f16 formulas keep their intermediate values in f32") {
    expect(mean(full({100'000}, 3, f16)), {3});
    expect(stddev(tensor({-1000, 1000}, f16)), {1000});
  }
}

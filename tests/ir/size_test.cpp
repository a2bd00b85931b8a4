#include "ir/size/size.h"

#include <doctest/doctest.h>
#include <weft/error.h>

#include <algorithm>
#include <array>
#include <limits>
#include <random>

namespace weft::ir {
namespace {

Size symbol(const char* name, int slot = -1) { return make_symbol({.name = name, .slot = slot}); }

// Slots 0 to 3 hold n, m, an index below n and an index below m. Slot 4 holds a size that may be 0, and
// slot 5 a number of either sign.
using Point = std::array<std::int64_t, 6>;

std::vector<Point> all_points() {
  std::vector<Point> points;
  for (const std::int64_t n : {1, 2, 3, 7}) {
    for (const std::int64_t m : {1, 2, 5}) {
      for (std::int64_t i = 0; i < n; ++i) {
        for (std::int64_t j = 0; j < m; ++j) {
          const std::int64_t serial = std::ssize(points);
          points.push_back({n, m, i, j, serial % 10, serial % 13 - 7});
        }
      }
    }
  }
  return points;
}

// An expression, and its value at each point by plain integer arithmetic.
struct Sample {
  Size size;
  std::vector<std::int64_t> values;
};

std::int64_t plain_floor_div(std::int64_t a, std::int64_t b) { return (a - (a % b + b) % b) / b; }

class Sampler {
 public:
  Sample draw(int depth) {
    if (depth == 0) return leaf();
    Sample a = draw(depth - 1);
    const Sample b = draw(pick(depth));
    const int op = pick(7);
    if ((op == 3 || op == 4) && std::count(b.values.begin(), b.values.end(), 0) > 0) return a;
    const auto zip = [&](const Size& size, auto plain) {
      Sample sample{size, {}};
      for (std::size_t p = 0; p < points.size(); ++p)
        sample.values.push_back(plain(a.values[p], b.values[p]));
      return sample;
    };
    using Int = std::int64_t;
    switch (op) {
      case 0:
        return zip(a.size + b.size, std::plus<>());
      case 1:
        return zip(a.size - b.size, std::minus<>());
      case 2:
        return zip(a.size * b.size, std::multiplies<>());
      case 3:
        return zip(floor_div(a.size, b.size), plain_floor_div);
      case 4:
        return zip(floor_mod(a.size, b.size), [](Int x, Int y) { return x - y * plain_floor_div(x, y); });
      case 5:
        return zip(min(a.size, b.size), [](Int x, Int y) { return std::min(x, y); });
      default:
        return zip(max(a.size, b.size), [](Int x, Int y) { return std::max(x, y); });
    }
  }

  Symbol draw_symbol() { return symbols_[pick(6)].as_symbol(); }

  const std::vector<Point> points = all_points();

 private:
  int pick(int count) { return static_cast<int>(random_() % count); }

  Sample leaf() {
    const int which = pick(9);
    const std::int64_t constant = pick(12) - 3;
    Sample sample{which < 6 ? symbols_[which] : Size(constant), {}};
    for (const Point& point : points) sample.values.push_back(which < 6 ? point[which] : constant);
    return sample;
  }

  std::mt19937 random_{1};
  Size n_ = symbol("n", 0);
  Size m_ = symbol("m", 1);
  std::array<Size, 6> symbols_{n_,
                               m_,
                               make_symbol({.name = "i", .bound = n_, .slot = 2}),
                               make_symbol({.name = "j", .bound = m_, .slot = 3}),
                               symbol("k", 4),
                               make_symbol({.name = "s", .nonnegative = false, .slot = 5})};
};

TEST_CASE("random expressions keep their values, and what is proved of them is true") {
  Sampler sampler;
  int proofs = 0;
  for (int round = 0; round < 20'000; ++round) {
    const Sample sample = sampler.draw(1 + round % 4);
    const bool proved = provably_nonnegative(sample.size);
    proofs += proved && !sample.size.is_constant() ? 1 : 0;
    bool right = true;
    for (std::size_t p = 0; p < sampler.points.size(); ++p) {
      right = right && sample.size.evaluate(sampler.points[p]) == sample.values[p] &&
              (!proved || sample.values[p] >= 0);
    }
    REQUIRE_MESSAGE(right, to_string(sample.size));
  }
  CHECK(proofs > 2000);
}

TEST_CASE("quotients, slopes, comparisons and substitutions agree with plain integers") {
  Sampler sampler;
  std::array<int, 3> answers{};
  for (int round = 0; round < 3000; ++round) {
    const Sample a = sampler.draw(1 + round % 3);
    const Sample b = sampler.draw(round % 2);
    const Symbol variable = sampler.draw_symbol();
    INFO(to_string(a.size), " and ", to_string(b.size), " in ", variable->name);
    const std::optional<Size> quotient = b.size == 0 ? std::nullopt : exact_div(a.size, b.size);
    const std::optional<Size> slope = linear_coefficient(a.size, variable);
    const bool is_at_most = provably_at_most(a.size, b.size);
    answers = {answers[0] + (quotient ? 1 : 0), answers[1] + (slope && *slope != 0 ? 1 : 0),
               answers[2] + (is_at_most ? 1 : 0)};
    // Each symbol becomes an expression that has its value, in a form that the algebra does not see through.
    const Size disguised = substitute(
        a.size, [](const Symbol& x) { return std::optional(max(x, floor_div(Size(x) * 2, 3) - 9)); });
    const Size rest = slope ? a.size - *slope * variable : Size(0);

    bool right = !depends_on(rest, variable) && !(slope && depends_on(*slope, variable));
    for (std::size_t p = 0; p < sampler.points.size(); ++p) {
      const Point& point = sampler.points[p];
      const std::int64_t x = a.values[p];
      const std::int64_t y = b.values[p];
      right = right && disguised.evaluate(point) == x && (!quotient || quotient->evaluate(point) * y == x) &&
              (!is_at_most || x <= y) &&
              (!slope || slope->evaluate(point) * point[variable->slot] + rest.evaluate(point) == x);
    }
    REQUIRE(right);
  }
  CHECK(std::ranges::min(answers) > 100);
}

TEST_CASE("equal sizes have one form") {
  const Size n = symbol("n");
  const Size m = symbol("m");
  CHECK((n + 1) * (n - 1) == n * n - 1);
  CHECK(floor_div(n, m) * m + floor_mod(n, m) == n);
  CHECK(n - min(n, 1) == max(n - 1, 0));
  CHECK(max(n, m) == max(m, n));
  CHECK(max(max(n - 1, 0) - 1, 0) == max(n - 2, 0));
  CHECK(floor_div(floor_div(n, 4), 2) == floor_div(n, 8));
  CHECK(floor_div(n * m * 6, m * 2) == n * 3);
  CHECK(floor_div((n + 1) * m, n + 1) == m);
  CHECK(symbol("n") != n);
}

TEST_CASE("the range of an index simplifies its divisions") {
  const Size n = symbol("n");
  const Size m = symbol("m");
  const Size i = make_index("i", n);
  const Size j = make_index("j", m);
  const Size lane = make_index("lane", 4);
  CHECK(floor_div(i * m + j, m) == i);
  CHECK(floor_mod(i * m + j, m) == j);
  CHECK(floor_div(i * 4 + lane, 8) == floor_div(i, 2));
  CHECK(provably_at_most(i * m + j + 1, n * m));
  CHECK(provably_at_most(floor_mod(i, 7), 6));
  CHECK_FALSE(provably_at_most(floor_mod(i, 7), 5));
  CHECK_FALSE(provably_at_most(1, n));
  CHECK(linear_coefficient(i * m + j, i.as_symbol()) == m);
  CHECK_FALSE(linear_coefficient(floor_div(i, 2), i.as_symbol()));
}

TEST_CASE("sizes print as they would be written") {
  const Size n = symbol("n");
  CHECK(to_string(n * 2 + 1) == "2*n+1");
  CHECK(to_string(5 - n) == "5-n");
  CHECK(to_string(min(n, 5)) == "min(n,5)");
  CHECK(to_string(max(n - 1, 0)) == "max(n-1,0)");
  CHECK(to_string(ceil_div(n, 4) * 3) == "3*((n+3)/4)");
}

TEST_CASE("a degree ignores coefficients, and what is bounded") {
  const Size n = symbol("n"), m = symbol("m");
  CHECK(degree(1 << 30) == 0);
  CHECK(degree(min(n, 96)) == 0);
  CHECK(degree(floor_div(n, 4096)) == 1);
  CHECK(degree(n - m) == 1);
  CHECK(degree(min(n, 96) * min(m, 24) * m) == 1);
  CHECK(degree(n * m + n * 50'000) == 2);
  CHECK(asymptotic(n * n) > asymptotic(n * 50'000));
  CHECK(asymptotic(n * 3) > asymptotic(m * 2));
}

TEST_CASE("a nominal size reads typical values, and never current ones") {
  const Size n = make_symbol({.value = 7, .typical = 24});
  CHECK(nominal(n * 2 + 1) == 49);
  CHECK(nominal(min(n, 96)) == 24);
  CHECK(nominal(floor_div(n, 24)) == 1);
  CHECK(nominal(floor_div(n, 4096)) == 1);
}

TEST_CASE("proofs rely on the range of a size, and on no more") {
  const Size n = make_symbol({.value = 20, .least = 17, .most = 32});
  CHECK(min(n, 32) == n);
  CHECK(max(n, 17) == n);
  CHECK(provably_at_most(ceil_div(n, 8), 4));
  CHECK(provably_at_most(make_index("i", n), 31));
  CHECK_FALSE(provably_at_most(n, 31));
  CHECK_FALSE(provably_at_most(18, n));
}

TEST_CASE("overflow is an error") {
  const Size huge = std::numeric_limits<std::int64_t>::max();
  CHECK_THROWS_AS(huge + 1, LimitError);
  CHECK_THROWS_AS(symbol("n") * huge * 2, LimitError);
}

}  // namespace
}  // namespace weft::ir

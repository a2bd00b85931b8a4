// The special functions and their derivatives, against mpmath. See docs/special.md.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <map>
#include <numbers>
#include <sstream>
#include <string>
#include <vector>

#include "tests/lazy/blame.h"
#include "tests/support/harness.h"

namespace weft::testing::special_functions {
namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

using Formula = std::function<Tensor(const Tensors&)>;
using Row = std::vector<double>;

struct Stated {
  Formula formula;
  double narrow;  // The most error in f32, in units of the last place.
  double wide;
};

// clang-format off
#define OF_X(...) [](const Tensors& all) { const Tensor& x = all.back(); return __VA_ARGS__; }
const std::map<std::string, Stated> stated{
    {"erfc",        {OF_X(erfc(x)),          5, 5}},
    {"erfcx",       {OF_X(erfcx(x)),         5, 5}},
    {"ndtr",        {OF_X(ndtr(x)),          5, 5}},
    {"log_ndtr",    {OF_X(log_ndtr(x)),      6, 6}},
    {"erfinv",      {OF_X(erfinv(x)),        4, 4}},
    {"ndtri",       {OF_X(ndtri(x)),         5, 5}},
    {"i0e",         {OF_X(i0e(x)),           6, 6}},
    {"i1e",         {OF_X(i1e(x)),           6, 6}},
    {"digamma",     {OF_X(digamma(x)),       8, 8}},
    {"polygamma1",  {OF_X(polygamma(1, x)),  1, 8}},
    {"polygamma2",  {OF_X(polygamma(2, x)),  1, 12}},
    {"polygamma10", {OF_X(polygamma(10, x)), 1, 40}},
    {"gammainc",    {OF_X(gammainc(all[0], x)),        1, 50}},
    {"gammaincc",   {OF_X(gammaincc(all[0], x)),       1, 50}},
    {"betainc",     {OF_X(betainc(all[0], all[1], x)), 1, 50}},
};
// clang-format on

Formula partial(const Formula& f, std::size_t operand) {
  return [=](const Tensors& at) {
    const auto of_one = [&](const Tensor& x) {
      Tensors all = at;
      all[operand] = x;
      return sum(f(all));
    };
    return grad(of_one)(at[operand]);
  };
}

// `f` at the first `operands` numbers of each row.
Row at_rows(const Formula& f, const std::vector<Row>& rows, std::size_t operands, DType dtype) {
  Tensors columns;
  for (std::size_t operand = 0; operand < operands; ++operand) {
    Row column;
    for (const Row& row : rows) column.push_back(row[operand]);
    columns.push_back(dynamic(tensor(column).to(dtype), 0, "n"));
  }
  return f(columns).to_vector<double>();
}

struct Group {
  std::string name;
  DType dtype = f32;
  std::vector<int> orders;
  std::vector<Row> rows;
};

std::vector<Group> read_groups() {
  const char* other = std::getenv("WEFT_SPECIAL_DATA");
  std::ifstream file(other != nullptr ? other : WEFT_TEST_DATA "/special.txt");
  std::vector<Group> groups;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string word;
    if (line.starts_with("group")) {
      Group& group = groups.emplace_back();
      words >> word >> group.name >> word;
      group.dtype = word == "f32" ? f32 : f64;
      for (int order = 0; words >> order;) group.orders.push_back(order);
    } else {
      Row& row = groups.back().rows.emplace_back();
      while (words >> word) row.push_back(std::strtod(word.c_str(), nullptr));
    }
  }
  return groups;
}

void check_group(const Group& group) {
  const Stated& bounds = stated.at(group.name);
  const std::size_t operands = group.orders.size();
  Formula f = bounds.formula;
  double allowed = group.dtype == f32 ? bounds.narrow : bounds.wide;
  for (std::size_t operand = 0; operand < operands; ++operand) {
    for (int i = 0; i < group.orders[operand]; ++i) {
      f = partial(f, operand);
      allowed = group.dtype == f32 ? 1 : i == 0 ? 50 : 20'000;
    }
  }
  const Row got = at_rows(f, group.rows, operands, group.dtype);
  const double least = ir::least_normal(group.dtype);
  double worst = 0;
  std::string where;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const Row& row = group.rows[i];
    const double unit = std::ldexp(epsilon(group.dtype), std::ilogb(std::max(row.back() * 1.05, least)));
    const double error = std::isnan(got[i]) ? inf : std::abs(got[i] - row[operands]) / unit;
    if (error <= worst) continue;
    worst = error;
    where = fmt::format("{} for {}", got[i], row);
  }
  CHECK_MESSAGE(worst <= allowed,
                fmt::format("{} {} {}: {}", group.name, ir::name(group.dtype), group.orders, where));
}

// Each row has the operands and then the value, which must be met to 6 digits, or exactly if it is whole.
void expect_values(const Formula& f, const std::vector<Row>& rows,
                   SourceLine caller = SourceLine::current()) {
  for (const DType dtype : {f32, f64}) {
    const Row got = at_rows(f, rows, rows.front().size() - 1, dtype);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double want = rows[i].back();
      const bool is_near = want != std::trunc(want) && std::abs(got[i] - want) <= 1e-6 * std::abs(want);
      CHECK_MESSAGE((std::isnan(want) ? std::isnan(got[i]) : got[i] == want || is_near),
                    fmt::format("line {}: {} {} for {}", caller.line, ir::name(dtype), got[i], rows[i]));
    }
  }
}

Formula slope(const Formula& f) { return partial(f, 0); }

}  // namespace

TEST_SUITE("special") {
  TEST_CASE("each function is as accurate as stated") {
    const OnDevice scope(Device::cpu());
    const std::vector<Group> groups = read_groups();
    REQUIRE(groups.size() > 2 * stated.size());
    std::ranges::for_each(groups, check_group);
  }

  TEST_CASE("the ends of each domain") {
    expect_values(OF_X(erfc(x)), {{0, 1}, {inf, 0}, {-inf, 2}, {1e30, 0}, {nan, nan}});
    expect_values(OF_X(erfcx(x)),
                  {{0, 1}, {inf, 0}, {-inf, inf}, {-30, inf}, {1e30, 5.6418958e-31}, {nan, nan}});
    expect_values(OF_X(ndtr(x) * 2), {{0, 1}, {inf, 2}, {-inf, 0}, {nan, nan}});
    expect_values(OF_X(log_ndtr(x)), {{inf, 0}, {1e30, 0}, {-inf, -inf}, {nan, nan}});
    expect_values(OF_X(erfinv(x)), {{0, 0}, {1, inf}, {-1, -inf}, {1.5, nan}, {-inf, nan}, {nan, nan}});
    expect_values(OF_X(ndtri(x)),
                  {{0.5, 0}, {0, -inf}, {1, inf}, {-0.1, nan}, {2, nan}, {0x1p-149, -14.1214266}});
    expect_values(OF_X(i0e(x)), {{0, 1}, {inf, 0}, {-inf, 0}, {nan, nan}});
    expect_values(OF_X(i1e(x)), {{0, 0}, {inf, 0}, {-inf, 0}, {nan, nan}});
    expect_values(OF_X(digamma(x)), {{0, -inf}, {-0.0, inf}, {-3, nan}, {inf, inf}, {-inf, nan}, {nan, nan}});
    expect_values(OF_X(polygamma(1, x)), {{0, inf}, {-3, inf}, {inf, 0}, {nan, nan}});
    expect_values(OF_X(polygamma(2, x)), {{0, -inf}, {-3, -inf}, {inf, 0}});
    expect_values(OF_X(gammainc(all[0], x)), {{1, 0, 0},
                                              {0, 1, 1},
                                              {0, 0, nan},
                                              {-1, 1, nan},
                                              {1, -1, nan},
                                              {1, inf, 1},
                                              {inf, 1, 0},
                                              {inf, inf, nan},
                                              {nan, 1, nan},
                                              {1, nan, nan},
                                              {1e30, 1e30, 0.5},
                                              {1e30, 1, 0},
                                              {1, 1e30, 1}});
    expect_values(OF_X(gammaincc(all[0], x)),
                  {{1, 0, 1}, {0, 1, 0}, {1, inf, 0}, {inf, 1, 1}, {1e-30, 1, 2.1938393e-31}});
    expect_values(OF_X(betainc(all[0], all[1], x)), {{2, 3, 0, 0},
                                                     {2, 3, 1, 1},
                                                     {2, 3, 1.5, nan},
                                                     {-2, 3, 0.5, nan},
                                                     {0, 3, 0.5, 1},
                                                     {2, 0, 0.5, 0},
                                                     {0, 0, 0.5, nan},
                                                     {inf, 3, 0.5, 0},
                                                     {2, inf, 0.5, 1},
                                                     {2, nan, 0.5, nan},
                                                     {1e30, 1e30, 0.5, 0.5},
                                                     {1e-30, 3e-30, 0.9, 0.75},
                                                     {1, 1e30, 1e-30, 0.63212056},
                                                     {1, 1e30, 3e-30, 0.95021293}});
    expect_values(OF_X(xlogy(all[0], x)),
                  {{0, 0, 0}, {0, -1, 0}, {0, inf, 0}, {0, nan, nan}, {2, 0, -inf}, {2, -1, nan}});
    expect_values(OF_X(xlog1py(all[0], x)), {{0, -1, 0}, {0, nan, nan}, {2, 1e-30, 2e-30}});
  }

  TEST_CASE("a derivative that is finite is not NaN") {
    expect_values(slope(OF_X(erfc(x))), {{inf, 0}, {-1e30, 0}, {0, -1.1283792}});
    expect_values(slope(slope(OF_X(ndtr(x)))), {{inf, 0}, {-1e30, 0}, {1, -0.24197072}});
    expect_values(slope(OF_X(erfcx(x))), {{inf, 0}, {0, -1.1283792}, {nan, nan}});
    expect_values(slope(OF_X(log_ndtr(x))), {{inf, 0}, {1e30, 0}, {0, 0.79788456}, {-0x1p100, 0x1p100}});
    expect_values(slope(slope(OF_X(log_ndtr(x)))), {{inf, 0}, {50, 0}, {0, -0.63661977}, {-1e30, -1}});
    expect_values(slope(OF_X(ndtri(x))), {{0.5, 2.5066283}, {0, inf}, {1, inf}});
    expect_values(slope(OF_X(i0e(x))), {{0, 0}, {inf, 0}, {1e-30, -1}});
    expect_values(slope(OF_X(i1e(x))), {{0, 0.5}, {-inf, 0}});
    expect_values(slope(slope(slope(OF_X(lgamma(x))))), {{1, -2.4041138}, {inf, 0}});
    expect_values(slope(OF_X(asinh(x))), {{0, 1}, {1e30, 1e-30}, {inf, 0}});
    expect_values(slope(slope(OF_X(asinh(x)))), {{0, 0}, {-1e10, 1e-20}});
    expect_values(slope(OF_X(acosh(x))), {{1, inf}, {1e30, 1e-30}, {inf, 0}});
    expect_values(slope(OF_X(hypot(all[0], x))),
                  {{0, 0, 0}, {3e38, 3e38, 0.70710678}, {-inf, 1, -1}, {1, inf, 0}});
    expect_values(partial(OF_X(copysign(all[0], x)), 1), {{2, -3, 0}});
    expect_values(slope(OF_X(xlogy(all[0], x))), {{0, 2, std::numbers::ln2}});
    expect_values(partial(OF_X(xlogy(all[0], x)), 1), {{0, 0, 0}, {0, 2, 0}, {6, 2, 3}});
    // A slope of minus infinity at 0 would make NaN of this entropy's.
    expect_values(slope(OF_X(xlogy(exp(x), exp(x)))), {{-inf, 0}, {0, 1}});

    const OnDevice scope(Device::reference());  // Each of the rest would be a long compile.
    const Formula& lower = stated.at("gammainc").formula;
    expect_values(partial(lower, 0), {{2, 0, 0}, {2, inf, 0}, {2, 1e30, 0}, {1e30, 2, 0}, {-1, 1, nan}});
    expect_values(partial(lower, 1),
                  {{0.5, 0, inf}, {2, 0, 0}, {1e30, 0, 0}, {2, inf, 0}, {2, 1e-30, 1e-30}});
    expect_values(partial(partial(OF_X(gammainc(all[0], x) / 2), 1), 1),
                  {{1, 0, -0.5}, {2, 0, 0.5}, {3, 0, 0}});
    const Formula& regularised = stated.at("betainc").formula;
    expect_values(partial(regularised, 2),
                  {{1, 2.5, 0, 2.5}, {2.5, 1, 1, 2.5}, {2, 3, 0, 0}, {2, 0.5, 1, inf}});
    expect_values(partial(regularised, 0), {{2, 3, 0, 0}, {2, 3, 1, 0}, {2, 1, 0.5, -0.17328680}});
  }

  TEST_CASE_TEMPLATE("the parts of floats are C's", T, float, double) {
    using Limits = std::numeric_limits<T>;
    std::vector<T> values;
    for (const T size : {T{0}, Limits::denorm_min(), 3 * Limits::denorm_min(), Limits::min(), T{0.75}, T{1},
                         T{11}, Limits::max(), Limits::infinity(), Limits::quiet_NaN()})
      values.insert(values.end(), {size, -size});
    const std::vector<std::int64_t> powers{0,    1,    -1,    -2,   127,   -150,     276,
                                           -276, 1023, -1075, 2097, -2097, 1L << 40, -(1L << 40)};
    const Tensor x = tensor(values);
    const auto [fraction, exponent] = frexp(x);
    const auto same = [](const Tensor& got, const std::vector<T>& want) {
      return std::ranges::equal(got.to_vector<T>(), want, [](T a, T b) {
        return std::isnan(b) ? std::isnan(a) : a == b && std::signbit(a) == std::signbit(b);
      });
    };
    std::vector<T> signs, fractions, exponents, neighbours, signed_sizes,
        scaled;  // NOLINT(*-isolate-declaration)
    for (const T value : values) {
      int power = 0;
      signs.push_back(std::signbit(value) ? 1 : 0);
      fractions.push_back(std::frexp(value, &power));
      exponents.push_back(static_cast<T>(std::isfinite(value) ? power : 0));
      for (const T other : values) {
        neighbours.push_back(std::nextafter(value, other));
        signed_sizes.push_back(std::copysign(value, other));
      }
      for (const std::int64_t by : powers) scaled.push_back(std::scalbln(value, by));
    }
    CHECK(same(signbit(x).to(x.dtype()), signs));
    CHECK(same(fraction, fractions));
    CHECK(same(exponent.to(x.dtype()), exponents));
    CHECK(same(nextafter(unsqueeze(x, 1), x), neighbours));
    CHECK(same(copysign(unsqueeze(x, 1), x), signed_sizes));
    CHECK(same(ldexp(unsqueeze(x, 1), tensor(powers)), scaled));
  }

  TEST_CASE("an incomplete function runs its loop in lanes, also inside another") {
    const Tensor a = dynamic(tensor(std::vector(1000, 2.5F)), 0, "n");
    CHECK(dump(gammainc(a, 4), Stage::plan).find("lanes") != std::string::npos);
    const Tensor looped =
        fold([&](const Tensor& x, const Tensor&) { return gammainc(a, x) + 1; }, a, arange(2));
    CHECK(allclose(looped, gammainc(a, gammainc(a, a) + 1) + 1).item<bool>());
  }

  TEST_CASE("errors") {
    const Tensor x = ones({3});
    expect_blame<ValueError>([&] { polygamma(-1, x); }, "polygamma", "negative");
    expect_blame<LimitError>([&] { polygamma(101, x); }, "polygamma", "up to order 100");
    expect_blame<TypeError>([&] { ldexp(x, x); }, "ldexp", "must be an integer");
    expect_blame<TypeError>([&] { erfc(x.to(c64)); }, "erfc", "c64");
    expect_blame<TypeError>([&] { signbit(x.to(c64)); }, "signbit", "c64");
    expect_blame<ShapeError>([&] { betainc(x, ones({2}), 0.5); }, "betainc", "broadcast");
  }
}

#undef OF_X

}  // namespace weft::testing::special_functions

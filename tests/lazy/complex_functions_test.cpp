// The complex functions against C's in long double, which NumPy's branch cuts and special values follow.
#include <fmt/format.h>

#include <complex>
#include <random>

#include "tests/support/check.h"

namespace weft::complex_functions {
namespace {

using Wide = std::complex<long double>;

struct Function {
  const char* name;
  Tensor (*ours)(TensorRef);
  Wide (*theirs)(const Wide&);
};

// clang-format off
const std::vector<Function> functions{
  {"sqrt", sqrt, std::sqrt},    {"exp", exp, std::exp},       {"log", log, std::log},
  {"sin", sin, std::sin},       {"cos", cos, std::cos},       {"tan", tan, std::tan},
  {"sinh", sinh, std::sinh},    {"cosh", cosh, std::cosh},    {"tanh", tanh, std::tanh},
  {"asin", asin, std::asin},    {"acos", acos, std::acos},    {"atan", atan, std::atan},
  {"asinh", asinh, std::asinh}, {"acosh", acosh, std::acosh}, {"atanh", atanh, std::atanh},
  {"abs", abs, [](const Wide& z) { return Wide(std::abs(z)); }},
};
// clang-format on

// Every pair of special parts, points near the unit circle, and points of all sizes.
template <class T>
std::vector<std::complex<T>> points() {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> sizes{0,
                             Limits::denorm_min(),
                             Limits::min(),
                             T(1e-20),
                             T(0.5),
                             1,
                             2,
                             50,
                             std::log(Limits::max()) + T(0.25),
                             T(1e20),
                             Limits::max(),
                             Limits::infinity(),
                             Limits::quiet_NaN()};
  std::vector<std::complex<T>> all;
  for (const T x : sizes) {
    for (const T y : sizes) all.insert(all.end(), {{x, y}, {-x, y}, {x, -y}, {-x, -y}});
  }
  std::mt19937_64 random(1);
  const auto fraction = [&] { return static_cast<T>(std::ldexp(static_cast<std::int64_t>(random()), -63)); };
  for (const int reach : {1, 4, 30, Limits::max_exponent}) {
    const auto part = [&] {
      return std::ldexp(fraction(), static_cast<int>(random() % (2 * reach)) - reach + 1);
    };
    for (int i = 0; i < 1000; ++i) all.push_back({part(), part()});
  }
  for (int i = 0; i < 1000; ++i)
    all.push_back(std::polar<T>(1 + std::ldexp(fraction(), -i % 20), 4 * fraction()));
  return all;
}

// The greater error of the two parts, in epsilons of the result's modulus. C leaves some signs open where the
// argument is not finite.
template <class T>
double error_of(std::complex<T> got, Wide exact, bool has_signs) {
  using Limits = std::numeric_limits<T>;
  const std::complex<T> want(exact);
  const auto finite = [](T part) { return std::isfinite(part) ? std::abs(part) : 0; };
  const long double size = std::max({finite(want.real()), finite(want.imag()), Limits::min()});
  const auto of_part = [&](T own, long double right) -> double {
    const auto rounded = static_cast<T>(right);
    if (std::isnan(rounded) || std::isnan(own)) return std::isnan(rounded) == std::isnan(own) ? 0 : inf;
    if (own == rounded)
      return has_signs && right == 0 && std::signbit(own) != std::signbit(rounded) ? inf : 0;
    if (!has_signs && own == -rounded && (std::isnan(want.real()) || std::isnan(want.imag()))) return 0;
    return static_cast<double>(std::abs(own - right) / size / Limits::epsilon());
  };
  return std::max(of_part(got.real(), exact.real()), of_part(got.imag(), exact.imag()));
}

template <class T>
std::string spelt(std::complex<T> z) {
  return fmt::format("({}, {})", z.real(), z.imag());
}

template <class T>
void check_all(const std::vector<std::complex<T>>& arguments, const Tensor& results, const auto& exact,
               double bound) {
  const auto got = results.to_vector<std::complex<T>>();
  int failures = 0;
  for (std::size_t i = 0; i < got.size() && failures < 6; ++i) {
    const bool is_finite = std::isfinite(arguments[i].real()) && std::isfinite(arguments[i].imag());
    const double error = error_of(got[i], exact(i), is_finite);
    if (error <= bound) continue;
    ++failures;
    FAIL_CHECK(fmt::format("at {} it is {}, not {}: {} epsilons", spelt(arguments[i]), spelt(got[i]),
                           spelt(std::complex<T>(exact(i))), error));
  }
  CHECK(failures == 0);
}

}  // namespace

TEST_SUITE("complex functions") {
  TEST_CASE_TEMPLATE("each is accurate everywhere, with C's cuts and special values", T, float, double) {
    const auto arguments = points<T>();
    for (const Function& function : functions) {
      INFO(std::string(function.name));
      check_all(
          arguments, function.ours(tensor(arguments)),
          [&](std::size_t i) { return function.theirs(arguments[i]); }, 4);
    }
  }

  TEST_CASE_TEMPLATE("a quotient is in range whenever its value is", T, float, double) {
    auto divisors = points<T>();
    // Subnormal operands have fewer digits to give.
    std::erase_if(divisors, [](std::complex<T> z) {
      return !std::isnormal(std::max(std::abs(z.real()), std::abs(z.imag()))) || std::isnan(z.imag());
    });
    std::vector<std::complex<T>> dividends;
    dividends.reserve(divisors.size());
    for (const std::complex<T> z : divisors)
      dividends.emplace_back(-z.imag() * T(0.75), z.imag() * T(0.25) + z.real() * T(0.75));
    const auto exact = [&](std::size_t i) { return Wide(dividends[i]) / Wide(divisors[i]); };
    const auto got = (tensor(dividends) / tensor(divisors)).template to_vector<std::complex<T>>();
    long double worst = 0;
    for (std::size_t i = 0; i < got.size(); ++i) {
      REQUIRE(std::isfinite(std::abs(got[i])));
      worst = std::max(worst, std::abs(Wide(got[i]) - exact(i)) / std::abs(exact(i)));
    }
    CHECK(worst <= 4 * std::numeric_limits<T>::epsilon());
  }

  TEST_CASE("expm1 and log1p keep the digits of a small argument") {
    const Tensor tiny = make_complex(tensor(1e-20), 3e-10);
    expect(bitcast(expm1(tiny), f64) * tensor({1e20, 1e10}), {-3.5, 3}, 1e-14);
    expect(bitcast(log1p(tiny), f64) * tensor({1e20, 1e10}), {5.5, 3}, 1e-14);
  }

  TEST_CASE("powers and quotients at 0 are NumPy's, and whole powers are exact") {
    const Tensor zero = zeros({}, c128);
    expect(bitcast(pow(zero, tensor({0., 2., -1.})), f64), {1, 0, 0, 0, not_a_number, not_a_number});
    expect(bitcast(make_complex(tensor({1., 0.}), -2) / zero, f64), {inf, -inf, not_a_number, -inf});
    expect(bitcast(pow(make_complex(tensor(1.), 1), 10), f64), {0, 32});
    expect(bitcast(pow(make_complex(tensor(1.), 1), -2), f64), {0, -0.5});
    expect(bitcast(pow(tensor(-4., c128), 0.5), f64), {0, 2});
  }
}

}  // namespace weft::complex_functions

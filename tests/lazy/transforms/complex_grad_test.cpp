// tools/make_complex_gradients.py has the same functions in JAX.
#include <complex>
#include <map>

#include "tests/support/check.h"

namespace weft::complex_gradients {
namespace {

using namespace std::complex_literals;

Tensor recurrence(const Tensor& z) {
  return fold([&](const Tensor& h, const Tensor& row) { return tanh(matmul(h, z) / 4 + conj(row)); }, z[0],
              z);
}

using Z = const Tensor&;
const std::map<std::string, Tensor (*)(Z)> functions{
    {"parts", [](Z z) { return make_complex(imag(z) * real(z), angle(z)) * conj(z) + abs(z); }},
    {"quotient", [](Z z) { return z / (transpose(z) + 2i) + pow(z, transpose(z)) + pow(z, 3); }},
    {"growth", [](Z z) { return exp(z) + exp2(z) * expm1(z) + sqrt(z); }},
    {"logarithms", [](Z z) { return log(z) * log1p(z) + log2(z) * log10(z); }},
    {"circular", [](Z z) { return sin(z) * cos(z) + tan(z) + sinh(z) * cosh(z) + tanh(z); }},
    {"inverses", [](Z z) { return asin(z) * acos(z) + atan(z) + asinh(z) * acosh(z) + atanh(z); }},
    {"folds", [](Z z) { return prod(z, 0) + mean(z, 1) * var(z) + cumsum(z, 0) * cumprod(z, 1); }},
    {"products", [](Z z) { return matmul(matmul(z, transpose(conj(z))), real(z)); }},
    {"moves", [](Z z) { return flip(z.at(tensor({2, 0, 2})).add(z * z), 0).at(1).set(z[0]); }},
    {"recurrence", recurrence},
};

void expect_parts(const Tensor& got, const Tensor& want) {
  CHECK(got.dtype() == want.dtype());
  expect(bitcast(got, f64), bitcast(want, f64).to_vector<double>(), 1e-10);
}

}  // namespace

TEST_SUITE("complex gradients") {
  TEST_CASE("tangents, gradients and second derivatives are JAX's") {
    const auto stored = load_all(WEFT_TEST_DATA "/gradients/complex.npz");
    const Tensor z = stored.at("z");
    const Tensor direction = stored.at("direction");
    for (const auto& [name, function] : functions) {
      INFO(name);
      const auto loss = [&, f = function](Z x) { return sum(square(abs(f(x))) + imag(f(x) * direction)); };
      expect_parts(jvp(function, z, direction).second, stored.at(name + ".tangent"));
      const auto [gradient, curvature] = jvp(grad(loss), z, direction);
      expect_parts(gradient, stored.at(name + ".gradient"));
      expect_parts(curvature, stored.at(name + ".curvature"));
      expect_parts(grad([&](Z x) { return loss(x * z); })(real(direction)), stored.at(name + ".by_real"));
    }
  }

  TEST_CASE("the gradient of a real loss is the conjugate of the steepest ascent") {
    expect_parts(grad([](Z x) { return sum(square(abs(x))); })(tensor({3. + 4i, 0i})), tensor({6. - 8i, 0i}));
  }

  TEST_CASE("the gradient of the real part of an analytic function is its derivative") {
    expect_parts(grad([](Z x) { return real(x * x * x); })(tensor(1. + 2i)), tensor(-9. + 12i));
    CHECK_THROWS_WITH_AS(grad([](Z x) { return x * x; })(tensor(2i)), doctest::Contains("must be real"),
                         TypeError);
  }

  TEST_CASE("on a branch cut the slope is that of the side which the zero names") {
    const auto slope = grad([](Z x) { return sum(real(asin(x))); });
    expect_parts(slope(make_complex(tensor({1.25, 1.25}), tensor({0., -0.}))), tensor({4i / 3., -4i / 3.}));
  }

  TEST_CASE("what where drops stays out of a gradient") {
    const auto safe = [](Z x) { return sum(real(where(x == 0, 0, log(x)))); };
    expect_parts(grad(safe)(tensor({0i, 2i})), tensor({0i, -0.5i}));
  }

  TEST_CASE("a long loop totals the gradient of a complex matrix") {
    const Tensor xs = polar(1, reshape(arange(600 * 16, f64), {600, 16}));
    const auto loss = [](Z w, Z rows) {
      const auto step = [&](Z h, Z x) { return matmul(h, w) * 0.03 + x; };
      return sum(abs(fold(step, rows[0], rows)));
    };
    const Tensor w = matmul(transpose(xs[Range{0, 3}]), xs[Range{5, 8}]) / 3;
    const Tensor single = grad(loss)(w.to(c64), xs.to(c64));
    CHECK(single.dtype() == c64);
    CHECK(allclose(single, grad(loss)(w, xs), 1e-4, 1e-5).item<bool>());
  }
}

}  // namespace weft::complex_gradients

#include <cmath>
#include <complex>
#include <functional>
#include <limits>
#include <vector>

#include "check.h"
#include "tests/support/harness.h"

namespace weft::testing::derivatives_at_zero {

using X = const Tensor&;
using Map = std::function<Tensor(X)>;

TEST_SUITE("derivatives at zero") {
  TEST_CASE("the square of a length has its Hessian") {
    const OnDevice scope(Device::reference());
    const std::vector<Map> lengths{[](X x) { return abs(make_complex(x[0], x[1])); },
                                   [](X x) { return abs(x[0] + x[1] * std::complex<double>(0, 1)); },
                                   [](X x) { return hypot(x[0], x[1]); },
                                   [](X x) { return norm(x); },
                                   [](X x) { return norm(make_complex(x[0], x[1])); },
                                   [](X x) { return matrix_norm(diag(x)); },
                                   [](X x) { return stddev(concatenate({x, -x})) * std::sqrt(2.0); }};
    const std::vector<std::function<Tensor(const Map&, X)>> squares{
        [](const Map& length, X x) { return square(length(x)); },
        [](const Map& length, X x) { return pow(length(x), 2); },
        [](const Map& length, X x) { return pow(length(x), tensor({2.f})[0]); },
        [](const Map& length, X x) { return 0.5 * length(x) * length(x) * 2; },
        [](const Map& length, X x) { return -4 * exp(-square(length(x) / 2)); },
        [](const Map& length, X x) { return checkpoint([&](X y) { return square(length(y)); })(x); }};
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      for (std::size_t j = 0; j < (i == 3 ? squares.size() : 2); ++j) {
        INFO("length ", i, ", square ", j);
        const Map f = [&](X x) { return squares[j](lengths[i], x); };
        expect(hessian(f)(zeros({2}, j == 1 ? f32 : f64)), {2, 0, 0, 2}, 1e-6);
      }
    }
  }

  TEST_CASE("in compiled code, in either mode and beside other elements") {
    const Map f = [](X x) { return sum(square(norm(x, {.axis = 1}))); };
    const Tensor x = tensor({{0.f, 0.f}, {3.f, 4.f}});
    expect(grad(f)(x), {0, 0, 6, 8}, 1e-6);
    expect(grad([&](X y) { return sum(grad(f)(y)); })(x), {2, 2, 2, 2}, 1e-6);
    const Map slope = [&](X y) { return jvp(f, y, ones_like(y)).second; };
    expect(jvp(slope, x, ones_like(x)).second, {8}, 1e-6);
  }

  TEST_CASE("xlogy has an infinite slope, unless its zero is flat") {
    constexpr double infinite = std::numeric_limits<double>::infinity();
    const Map entropy = [](X p) { return -sum(xlogy(p, p)); };
    const Tensor p = tensor({0.f, 1.f});
    const auto [value, slopes] = value_and_grad(entropy)(p);
    expect(value, {0});
    expect(slopes, {infinite, -1});

    const OnDevice scope(Device::reference());
    expect(jacobian(entropy, {.mode = JacobianMode::forward})(p.to(f64)), {infinite, -1});
    expect(
        grad([&](X x) { return fold([&](X c, X each) { return c + entropy(1 - each); }, zeros({}), x); })(p),
        {1, -infinite});
    expect(grad([](X x) { return sum(xlog1py(x, x - 1)); })(p), {-infinite, 1});
    expect(grad([&](X x) { return entropy(softmax(x)); })(tensor({0., 0., -infinite}, f64)), {0, 0, 0},
           1e-15);
    expect(grad([&](X x) { return entropy(1 - sigmoid(x)); })(tensor(50.f)), {0}, 1e-15);
  }
}

}  // namespace weft::testing::derivatives_at_zero

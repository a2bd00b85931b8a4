// Derivatives where a plain formula overflows, cancels or divides by 0. The long numbers are mpmath's.
#include <functional>

#include "relative.h"

namespace {

using namespace weft;
using T = const Tensor&;
using Function = std::function<Tensor(T)>;

Function reverse(const Function& f) {
  return [f](T x) { return slope(f, x); };
}

Function forward(const Function& f, T direction) {
  return [f, direction](T x) { return jvp(f, x, direction).second; };
}

// The first derivatives of an elementwise `f` at `x`, in both modes.
void expect_derivatives(const Function& f, T x, const std::vector<double>& want, double tolerance,
                        std::source_location caller = std::source_location::current()) {
  Function back = f;
  Function ahead = f;
  for (const double next : want) {
    back = reverse(back);
    ahead = forward(ahead, ones_like(x));
    expect_relative(stack({back(x), ahead(x)}), {next, next}, tolerance, caller);
  }
}

Tensor unit_matrix(int side, int row, int column) {
  return outer(one_hot(tensor(row), side, f64), one_hot(tensor(column), side, f64));
}

const Function determinant = [](T m) { return det(m); };
const Function product = [](T x) { return prod(x); };

}  // namespace

TEST_SUITE("slopes") {
  TEST_CASE("saturated functions keep their small derivatives") {
    const Function hyperbolic = [](T x) { return tanh(x); };
    const Function logistic = [](T x) { return sigmoid(x); };
    expect_derivatives(hyperbolic, tensor(10.f),
                       {8.2446144557674e-9, -1.64892288435611e-8, 3.29784574152276e-8}, 1e-5);
    expect_derivatives(hyperbolic, tensor(-30.),
                       {3.50260430507861e-26, 7.00520861015722e-26, 1.40104172203144e-25}, 1e-13);
    expect_derivatives(hyperbolic, tensor(1e-6f), {1, -2e-6, -2}, 1e-5);
    expect_derivatives(hyperbolic, tensor(4.f).to(bf16),
                       {0.0013409506830259, -0.00268010261410579, 0.00535301383969774}, 2e-2);
    expect_derivatives(logistic, tensor(30.f),
                       {9.35762296883842e-14, -9.35762296883667e-14, 9.35762296883317e-14}, 1e-5);
    expect_derivatives(logistic, tensor(8.f).to(f16), {0.000335237670756474, -0.000335012826763223}, 1e-3);
    expect_derivatives([](T x) { return gelu(x); }, tensor(-8.f),
                       {-3.9796072610868e-14, -3.13240807179287e-13, -2.42509012009771e-12}, 1e-5);
    expect_derivatives([](T x) { return gelu(x); }, tensor(-4.25),
                       {-0.000192115679525187, -0.000766480599443104, -0.00285193413703295}, 1e-12);
    expect_derivatives([](T x) { return erf(x); }, tensor(3e38f), {0, 0, 0}, 0);
    const Tensor logits = tensor({30.f, 0.f});
    const double rare = std::exp(-30.);
    expect_relative(slope([](T x) { return softmax(x)[0]; }, logits), {rare, -rare}, 1e-5);
    expect_relative(slope([](T x) { return log_softmax(x)[0]; }, logits), {rare, -rare}, 1e-5);
    expect_relative(slope([](T x) { return log_softmax(x)[0]; }, tensor({20.3f, 0.07f}).to(bf16)),
                    {std::exp(0.0698 - 20.25), -std::exp(0.0698 - 20.25)}, 8e-3);
  }

  TEST_CASE("no derivative has a false pole") {
    expect_derivatives([](T x) { return lgamma(x); }, tensor(-0.5),
                       {0.0364899739785765, 8.93480220054468, -0.82879664423432, 193.409091034002}, 1e-9);
    expect_derivatives([](T x) { return lgamma(x); }, tensor(-2.5f),
                       {1.10315664064524, 9.53924664498912, -0.108204051641727}, 1e-6);
    expect_derivatives([](T x) { return asin(x); }, tensor(1e-9f), {1, 1e-9, 1}, 1e-6);
    expect_derivatives([](T x) { return atan(x); }, tensor(1e10f), {1e-20, -2e-30}, 1e-5);
    expect_derivatives([](T x) { return atan(x); }, tensor(0.), {1, 0, -2}, 1e-15);
    expect_derivatives([](T x) { return atan(x); }, tensor(inf), {0, 0, 0}, 0);
    expect_derivatives([](T x) { return pow(x, 4); }, tensor(0.f), {0, 0, 0, 24, 0}, 0);
    expect_derivatives([](T x) { return pow(x, tensor(1.f)); }, tensor(1e-30f), {1, 0, 0}, 0);
    expect_derivatives([](T x) { return pow(x, 0); }, tensor(1e-310), {0, 0}, 0);
    expect_derivatives([](T x) { return pow(x, 1e-6f); }, tensor(0x1p-140f), {1e-6 * std::exp2(140 - 140e-6)},
                       1e-5);
    expect_derivatives([](T x) { return pow(tensor(inf), x); }, tensor(-1.f), {0, 0}, 0);
  }

  TEST_CASE("atan2 has its slope at any distance, and 0 at the origin") {
    const Function angle = [](T x) { return atan2(x[0], x[1]); };
    for (const auto& [dtype, size] : {std::pair{f32, 1e30}, {f32, 1e-30}, {f64, 1e300}, {f64, 1e-300}})
      expect_relative(slope(angle, tensor({3 * size, 4 * size}).to(dtype)), {0.16 / size, -0.12 / size},
                      1e-6);
    expect(slope(angle, tensor({0.f, 0.f})), {0, 0});
    expect(slope([&](T x) { return slope(angle, x)[0]; }, tensor({1., 1.})), {-0.5, 0}, 1e-15);
  }

  TEST_CASE("kinks have finite slopes") {
    for (const DType dtype : {f32, f64, bf16})
      expect(slope([](T x) { return stddev(x, 1); }, tensor({{3., 3.}, {1., 5.}}).to(dtype)),
             {0, 0, -0.5, 0.5});
    expect(slope([](T x) { return logsumexp(x); }, tensor({inf, 1.f, inf})), {0.5, 0, 0.5});
    const Function variance = [](T x) { return var(x); };
    expect(forward(reverse(variance), tensor({1., 0.}))(tensor({3., 3.})), {0.5, -0.5});
  }

  TEST_CASE("a product's derivatives are the products of the other factors") {
    expect_relative(slope(product, tensor({1e-25f, 1e-25f})), {1e-25, 1e-25}, 1e-6);
    expect_relative(slope(product, tensor({1e200, 2e200, 1e-200, 4e-200})), {8e-200, 4e-200, 8e200, 2e200},
                    1e-15);
    expect(slope(product, tensor({inf, 2.f})), {2, inf});
    expect(forward(reverse(product), tensor({1.f, 0.f}))(tensor({1e-20f, 3.f})), {0, 1});
    const Function along_all = [](T t) { return prod(t * tensor({1., 2., 3.})); };
    expect_derivatives(along_all, tensor(0.), {0, 0, 36}, 0);
    const Tensor cube = reshape(arange(1, 9, f64), {2, 2, 2});
    expect(slope([](T x) { return prod(x, {0, 2}); }, cube), {60, 30, 224, 168, 12, 10, 96, 84});
  }

  TEST_CASE("so are those of a scattered product") {
    const Tensor places = tensor({1, 0, 1, 1, 0});
    const Function scattered = [&](T x) {
      return scatter_reduce(tensor({2.f, 1.f}), 0, places, x, Reduce::prod);
    };
    expect_relative(slope(scattered, tensor({0.f, 1e-25f, 3.f, 5.f, 1e-25f})), {15, 2e-25, 0, 0, 2e-25},
                    1e-6);
    expect_derivatives([&](T t) { return scattered(t * ones({5}))[1]; }, tensor(0.f), {0, 0, 6}, 0);
  }

  TEST_CASE("a determinant's gradient is its cofactors at any rank and scale") {
    expect(slope(determinant, diag(tensor({1000.f, 1.f, 1.f, 0.f})))[3], {0, 0, 0, 1000});
    expect_relative(slope(determinant, diag(tensor({1e-25f, 1e-25f}))), {1e-25, 0, 0, 1e-25}, 1e-6);
    expect_relative(diagonal(slope(determinant, diag(tensor({0., 1e100, 2., 1e-100, 3., 1.})))),
                    {6, 0, 0, 0, 0, 0}, 1e-15);
    expect(max(abs(slope(determinant, ones({7, 7}, f64)))), {0});
    expect(all(isnan(slope(determinant, full({5, 5}, not_a_number)))), {1});
    const auto gradient = jit([](T m) { return slope(determinant, m); });
    for (const int side : {6, 1, 2, 5}) {
      // The cofactors of a Laplacian count its spanning trees.
      const Tensor laplacian = eye(side, f64) * side - 1;
      expect(gradient(dynamic(dynamic(laplacian, 0, "n"), 1, "n")),
             std::vector(static_cast<std::size_t>(side * side), std::pow(side, side - 2)), 1e-13);
    }
  }

  TEST_CASE("a large determinant's gradient holds where rows and columns are far apart in size") {
    expect_relative(
        diagonal(
            slope(determinant, diag(tensor({1e-100, 1e-100, 1e-100, 1e-100, 1e100, 1e100, 1e100, 1e100})))),
        {1e100, 1e100, 1e100, 1e100, 1e-100, 1e-100, 1e-100, 1e-100}, 1e-14);
    expect_relative(diagonal(slope(determinant, eye(5, f64) * 1e70)), std::vector(5, 1e280), 1e-14);
    const Tensor a = rng::normal(rng::key(6), {6, 6}, f64);
    const std::vector<double> want = (det(a) * transpose(inv(a))).to_vector<double>();
    const auto apart = [](double size) { return tensor({size, size, size, 1 / size, 1 / size, 1 / size}); };
    for (const auto& [rows, columns] : {std::pair{1e150, 1.}, {1., 1e200}, {1e60, 1e60}}) {
      const Tensor sizes = outer(apart(rows), apart(columns));
      expect(slope(determinant, a * sizes) * sizes, want, 1e-11);
      expect(forward(reverse(determinant), a * sizes)(a * sizes) * sizes / 5, want, 1e-10);
    }
  }

  TEST_CASE("a derivative that fits does not overflow on the way") {
    const Tensor terms = tensor({1., 1e308, 1e308});
    for (const Tensor& x : {terms, dynamic(terms, 0, "n")}) {
      const Function scaled_mean = [](T v) { return mean(v) * 9e307; };
      expect_relative(jit(reverse(scaled_mean))(x), {3e307, 3e307, 3e307}, 1e-15);
      expect_relative(jit([](T v) { return jvp([](T u) { return mean(u); }, v, v).second; })(x),
                      {1e308 / 1.5}, 1e-15);
    }
    expect_derivatives([](T x) { return pow(x, 0.001); }, tensor(1e-310),
                       {std::pow(1e-310, 0.001) * 0.001 / 1e-310}, 1e-14);
    const Function log_logistic = [](T x) { return log(sigmoid(x)); };
    expect_derivatives(log_logistic, tensor(-89.f), {1}, 0);
    expect_derivatives(log_logistic, tensor(-30.f).to(f16), {1}, 0);
    expect_derivatives(log_logistic, tensor(0.), {0.5, -0.25, 0}, 0);
  }

  TEST_CASE("a determinant's higher derivatives hold at singular matrices") {
    expect(forward(reverse(determinant), unit_matrix(2, 0, 0))(tensor({{.1, .3}, {.3, .9}})), {0, 0, 0, 1},
           1e-15);
    // Along this line the determinant is 30 t^3.
    const Tensor mixing = tril(ones({6, 6}, f64));
    const Function line = [&](T t) {
      const Tensor pivots = tensor({2., 0., 3., 0., 0., 5.}) + t * tensor({0., 1., 0., 1., 1., 0.});
      return det(matmul(mixing * pivots, transpose(mixing)));
    };
    const Tensor one = tensor(1.);
    expect(reverse(reverse(line))(tensor(0.)), {0}, 1e-11);
    expect(forward(forward(reverse(line), one), one)(tensor(0.)), {180}, 1e-12);
  }

  TEST_CASE("the padding of a pooling takes no share of a tie") {
    const Function pooled = [](T x) { return max_pool2d(x, 2, {.padding = 1}); };
    for (const DType dtype : {f32, f16})
      expect(slope(pooled, full({1, 2, 4}, -inf, dtype)), {1, 0.5, 0.5, 1, 1, 0.5, 0.5, 1});
    expect(jit([&](T x) { return slope(vmap(pooled), x); })(full({2, 1, 1, 2}, -inf)), {1, 1, 1, 1});
  }
}

#include <numbers>

#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;
using std::pair;

namespace {

struct Layer {
  Tensor weights;
  std::map<std::string, Tensor> extras;
  int width = 0;
};

// The gradient of the sum of `f`.
template <class F>
Tensor slope(F f, const Tensor& x) {
  return grad([&](const Tensor& v) { return sum(f(v)); })(x);
}

// The Hessian of `f` at the vector `x`.
template <class F>
Tensor hessian(F f, const Tensor& x) {
  std::vector<Tensor> rows;
  for (int i = 0; i < x.shape(0); ++i)
    rows.push_back(grad([&](const Tensor& v) { return grad(f)(v)[i]; })(x));
  return stack(rows);
}

// Its rule calls it again, and so has no end.
Tensor endless_exp(const Tensor& x) {
  return custom_gradient(
      [](const Tensor& v) { return exp(v); },
      [](const Tensor& cotangent, const Tensor&, const Tensor& v) { return cotangent * endless_exp(v); })(x);
}

}  // namespace

TEST_SUITE("grad") {
  TEST_CASE("of a tree, with auxiliary outputs and further arguments") {
    const auto loss = [](const Layer& layer, const Tensor& x, int power) {
      const Tensor y = layer.weights * x + layer.extras.at("bias");
      return pair{sum(pow(y, power)), pair{y, argmax(y)}};
    };
    const Layer layer{tensor({1.f, 2.f}), {{"bias", tensor(1.f)}, {"unused", ones({3})}}, 7};
    const auto [result, gradient] = value_and_grad(loss)(layer, tensor({3.f, 4.f}), 2);
    expect(result.first, {97});
    expect(result.second.first, {4, 9});
    expect(result.second.second, {1});
    expect(gradient.weights, {24, 72});
    expect(gradient.extras.at("bias"), {26});
    expect(gradient.extras.at("unused"), {0, 0, 0});
    CHECK(gradient.width == 7);
  }

  TEST_CASE("a tensor that is also captured, or passed twice, counts only where it is passed") {
    const Tensor x = tensor(3.f);
    expect(grad([&](const Tensor& v) { return v * x; })(x), {3});
    const auto [a, b] =
        grad([](const pair<Tensor, Tensor>& p) { return p.first * square(p.second); })(pair{x, x});
    expect(stack({a, b}), {9, 18});
  }

  TEST_CASE("an inner derivative is not confused with an outer one") {
    const auto outer = [](const Tensor& x) {
      return x * grad([&](const Tensor& y) { return x * y * y; })(x);
    };
    expect(grad(outer)(tensor(2.f)), {24});
    expect(jvp(outer, tensor(2.f), tensor(1.f)).second, {24});
  }

  TEST_CASE("a pullback serves many cotangents, and ignores those of integers") {
    const auto [y, pullback] =
        vjp([](const Tensor& x) { return pair{x * x, argmax(x)}; }, tensor({1.f, 3.f}));
    expect(y.first, {1, 9});
    expect(pullback({tensor({1.f, 0.f}), y.second}), {2, 0});
    expect(pullback({tensor({2.f, 1.f}), y.second}), {4, 6});
  }

  TEST_CASE("casts and halves pass gradients in their own types") {
    for (const DType dtype : {f16, bf16, f32, f64}) {
      const Tensor gradient =
          slope([](const Tensor& x) { return square(x.to(f16).to(f64)); }, tensor({1.5, -2.0}, dtype));
      CHECK(gradient.dtype() == dtype);
      expect(gradient, {3, -4});
      expect(slope([](const Tensor& x) { return log_softmax(x)[0]; }, zeros({2}, dtype)), {0.5, -0.5});
      expect(slope([](const Tensor& x) { return take(x, tensor({1, 1, -2})); }, zeros({2}, dtype)), {1, 2});
    }
    expect(slope([](const Tensor& x) { return x.to(i32) * x; }, tensor({2.5f})), {2});
  }

  TEST_CASE("stop_gradient holds at every order, and under jit") {
    const auto f = jit([](const Tensor& x) { return x * x * stop_gradient(x); });
    expect(f(tensor(2.f)), {8});
    expect(grad(f)(tensor(2.f)), {8});
    expect(grad(grad(f))(tensor(2.f)), {4});
    expect(jvp(f, tensor(2.f), tensor(1.f)).second, {8});
  }

  TEST_CASE("a gradient of one's own replaces that of the function, in loops and programs too") {
    const auto rounded = custom_gradient([](const Tensor& x, float) { return round(x); },
                                         [](const Tensor& cotangent, const Tensor& y, const Tensor&,
                                            float gain) { return gain * cotangent * y; });
    const auto f = [&](const Tensor& x) { return rounded(x, 3.f); };
    expect(f(tensor(2.25f)), {2});
    expect(grad(f)(tensor(2.25f)), {6});
    expect(jvp(f, tensor(2.25f), tensor(2.f)).second, {12});
    expect(grad(grad(f))(tensor(2.25f)), {18});
    expect(slope([&](const Tensor& x) { return fold([&](Tensor c, Tensor) { return f(c); }, x, arange(2)); },
                 tensor(2.25f)),
           {36});

    const Program traced = Program::trace(
        [&](const Program::Named& in) { return Program::Named{{"y", f(in.at("x"))}}; }, {{"x", tensor(0.f)}});
    const Program program = Program::parse(traced.text());
    expect(grad([&](const Tensor& x) { return program({{"x", x}}).at("y"); })(tensor(2.25f)), {6});
  }

  TEST_CASE("a rule that clips gets the cotangent of each step, also for a tensor that no step changes") {
    const auto clipped = custom_gradient(
        [](const Tensor& x) { return x; },
        [](const Tensor& cotangent, const Tensor&, const Tensor&) { return clip(cotangent, -1, 1); });
    const auto thrice = [](const auto& term) {
      return fold([&](const Tensor& c, const Tensor&) { return c + 5 * term(); }, zeros({}), arange(3));
    };
    const auto flat = [&](const Tensor& w) { return thrice([&] { return clipped(w); }); };
    expect(grad(flat)(tensor(1.f)), {3});
    expect(grad([&](const Tensor& w) { return thrice([&] { return flat(w); }); })(tensor(1.f)), {9});
  }

  TEST_CASE("a rule that calls its own function is an error") {
    CHECK_THROWS_WITH_AS(endless_exp(tensor(0.f)), doctest::Contains("custom_gradient: more than 64 bodies"),
                         LimitError);
    expect(slope(relu, tensor(1.f)), {1});
  }

  TEST_CASE("it composes with jit in either order, and one trace serves all sizes") {
    const auto loss = [](const Tensor& x, Scalar gain) { return sum(square(slice(x, 0, 1))) * gain; };
    const auto outer = jit(grad(loss));
    const auto inner = grad(jit(loss));
    reset_stats();
    for (const int n : {1, 0, 5, 3}) {
      const Tensor x = dynamic(tensor(std::vector<float>(n, 2)), 0, "n");
      std::vector<double> want(n, 4.0 * n);
      if (n > 0) want.front() = 0;
      CHECK_FALSE(outer(x, n).shape(0).is_static());
      expect(outer(x, n), want);
    }
    CHECK(stats().traces == 1);
    CHECK_COUNT(stats().compiles == 1);
    expect(inner(tensor({1.f, 2.f}), 3), {0, 12});
  }

  TEST_CASE("a size that was broadcast at run time is summed back") {
    const auto gradient = grad([](const pair<Tensor, Tensor>& p) { return sum(p.first * p.second); });
    const auto jitted = jit(gradient);
    const auto twos = [](int n) { return dynamic(tensor(std::vector<float>(n, 2)), 0, "n"); };
    for (const auto& [m, n] : {pair{1, 1}, {3, 3}, {1, 4}, {5, 1}, {1, 0}, {2, 2}, {1, 7}}) {
      for (const auto& [a, b] : {gradient(pair{twos(m), twos(n)}), jitted(pair{twos(m), twos(n)})}) {
        expect(a, std::vector<double>(m, m == 1 ? 2.0 * n : 2));
        expect(b, std::vector<double>(n, n == 1 ? 2.0 * m : 2));
      }
    }
  }

  TEST_CASE("extreme arguments give finite gradients") {
    const Tensor far = tensor({-1e4f, -100.f, 100.f, 1e4f});
    expect(slope([](const Tensor& x) { return sigmoid(x); }, far), {0, 0, 0, 0}, 1e-30);
    expect(slope([](const Tensor& x) { return tanh(x); }, far), {0, 0, 0, 0});
    for (const auto f : {softplus, silu, gelu, gelu_tanh, relu}) expect(slope(f, far), {0, 0, 1, 1}, 1e-30);

    const Tensor row = tensor({1e6f, 1e6f, -inf});
    expect(slope([](const Tensor& x) { return logsumexp(x); }, row), {0.5, 0.5, 0});
    expect(slope([](const Tensor& x) { return softmax(x)[0]; }, row), {0.25, -0.25, 0});
    expect(slope([](const Tensor& x) { return log_softmax(x)[0]; }, row), {0.5, -0.5, 0}, 1e-6);
    expect(slope([](const Tensor& x) { return logaddexp(x, 1e6f); }, row), {0.5, 0.5, 0});
    expect(slope([](const Tensor& x) { return logaddexp(x, x); }, row), {1, 1, 1});
    expect(slope([](const Tensor& x) { return logsumexp(x); }, tensor({-inf, -inf})), {0, 0});
    expect(grad(grad([](const Tensor& x) { return softplus(x); }))(tensor(0.f)), {0.25});

    const auto norm = [](const Tensor& x) { return layer_norm(x, ones({3}), zeros({3}))[0]; };
    expect(slope(norm, tensor({0.f, 1.f, 3.f}) + 1e6f),
           slope(norm, tensor({0.0, 1.0, 3.0})).to_vector<double>(), 1e-6);
    const auto masked = [](const Tensor& x) { return attention(x, x, x, {.mask = zeros({2, 2}, bool_)}); };
    expect(slope(masked, eye(2)), {0, 0, 0, 0});
  }

  TEST_CASE("kinks and ties") {
    const Tensor x = tensor({-1.f, 0.f, 1.f, 1.f});
    expect(slope(relu, x), {0, 0, 1, 1});
    expect(slope([](const Tensor& v) { return abs(v); }, x), {-1, 1, 1, 1});
    expect(slope([](const Tensor& v) { return maximum(v, 0); }, x), {0, 0.5, 1, 1});
    expect(slope([](const Tensor& v) { return max(v); }, x), {0, 0, 0.5, 0.5});
    expect(slope([](const Tensor& v) { return cummax(v, 0); }, ones({3})), {1, 1, 1});
    expect(slope([](const Tensor& v) { return sqrt(maximum(v, 0)); }, tensor({-1.f, 4.f})), {0, 0.25});
    expect(slope([](const Tensor& v) { return pow(v, tensor({0.f, 1.f, 2.f})); }, zeros({3})), {0, 1, 0});
    expect(slope([](const Tensor& v) { return pow(0, v); }, tensor({2.f})), {0});
  }

  TEST_CASE("zero factors, to second order") {
    const auto product = [](const Tensor& x) { return prod(x); };
    const auto scattered = [](const Tensor& x) {
      return sum(scatter_reduce(slice(x, 0, 0, 1), 0, tensor({0, 0}), slice(x, 0, 1), Reduce::prod));
    };
    const auto running = [](const Tensor& x) { return cumprod(x, 0)[-1]; };
    for (const auto& f : std::array<Tensor (*)(const Tensor&), 3>{product, scattered, running}) {
      expect(grad(f)(tensor({2.f, 0.f, 3.f})), {0, 6, 0});
      expect(grad(f)(tensor({0.f, 0.f, 3.f})), {0, 0, 0});
      expect(hessian(f, tensor({2.f, 0.f, 3.f})), {0, 3, 0, 3, 0, 2, 0, 2, 0});
      expect(hessian(f, tensor({0.f, 0.f, 3.f})), {0, 3, 0, 3, 0, 0, 0, 0, 0});
    }
  }

  TEST_CASE("self ties in a scatter only if it is included") {
    const auto gradient = [](Reduce how, bool include_self) {
      const auto loss = [&](const pair<Tensor, Tensor>& p) {
        return sum(scatter_reduce(p.first, 0, tensor({0, 0, 0}), p.second, how, {include_self}));
      };
      const auto [self, source] = grad(loss)(pair{tensor({5.f, 0.f}), tensor({5.f, 5.f, 5.f})});
      return concatenate({self, source});
    };
    for (const Reduce how : {Reduce::amax, Reduce::amin, Reduce::mean}) {
      expect(gradient(how, true), {0.25, 1, 0.25, 0.25, 0.25});
      expect(gradient(how, false), {0, 1, 1.0 / 3, 1.0 / 3, 1.0 / 3}, 1e-7);
    }
  }

  TEST_CASE("a NaN in an excluded self reaches no gradient") {
    for (const Reduce how : {Reduce::sum, Reduce::prod, Reduce::mean, Reduce::amax, Reduce::amin}) {
      const auto replaced = [&](const Tensor& self) {
        return scatter_reduce(self, 0, tensor({0, 0}), tensor({2.f, 3.f}), how, {.include_self = false});
      };
      expect(slope(replaced, tensor({std::nanf(""), 1.f})), {0, 1});
    }
  }

  TEST_CASE("the determinant of a singular matrix") {
    const auto determinant = [](const Tensor& a) { return det(a); };
    for (const DType dtype : {f32, f64}) {
      const double bound = dtype == f32 ? 1e-5 : 1e-13;
      expect(grad(determinant)(tensor({{1, 2}, {2, 4}}, dtype)), {4, -2, -2, 1}, bound);
      expect(grad(determinant)(tensor({{0, 1, 2}, {0, 3, 4}, {0, 5, 7}}, dtype)),
             {1, 0, 0, 3, 0, 0, -2, 0, 0}, 10 * bound);
      expect(grad(determinant)(zeros({1, 1}, dtype)), {1}, bound);
    }
  }

  TEST_CASE("lgamma, on both sides of 0") {
    const auto f = [](const Tensor& x) { return lgamma(x); };
    constexpr double at_half = -std::numbers::egamma - 2 * std::numbers::ln2;
    expect(slope(f, tensor({1.0, 0.5, -0.5})), {-std::numbers::egamma, at_half, at_half + 2}, 1e-14);
    expect(grad(grad(f))(tensor(1.0)), {std::numbers::pi * std::numbers::pi / 6}, 1e-13);
  }

  TEST_CASE("errors name the cause") {
    const auto total = [](const auto& x) { return sum(x.second); };
    const auto same = [](const Tensor& x) { return x; };
    const Tensor x = ones({3});
    // clang-format off
    expect_blame<ShapeError>([&] { grad(same)(x); }, "grad", "the loss must be a scalar, but is f32[3]");
    expect_blame<TypeError>([&] { grad([](const Tensor& v) { return argmax(v); })(x); }, "grad", "must be floating, but is i64[]");
    expect_blame<TypeError>([&] { value_and_grad(total)(pair{x, arange(2)}); }, "value_and_grad", "x.1 is i64[2], but only floats");
    expect_blame<ValueError>([&] { grad([&](Scalar s) { return sum(x * s); })(Scalar(1.0)); }, "grad", "holds no tensor");
    expect_blame<ValueError>([&] { grad(same)(Tensor()); }, "grad", "x is an empty tensor");
    expect_blame<ShapeError>([&] { jvp(same, x, ones({2})); }, "jvp", "x is f32[3] but its tangent is f32[2]");
    expect_blame<TypeError>([&] { vjp(same, x).second(x.to(f64)); }, "vjp", "result is f32[3] but its cotangent is f64[3]");
    const auto summed = [](const Tensor& cotangent, const Tensor&, const Tensor&) { return sum(cotangent); };
    expect_blame<ShapeError>([&] { custom_gradient(same, summed)(x); }, "custom_gradient", "its gradient is f32[]");
    const auto scaled = [&](const Tensor& w) { return [w](const Tensor& v) { return v * w; }; };
    expect_blame<ValueError>([&] { grad([&](const Tensor& w) { return custom_gradient(scaled(w), summed)(w); })(x[0]); }, "custom_gradient", "not in its first argument");
    // clang-format on
    CHECK_THROWS_AS(grad([](const Tensor& v) { return v * v.item<float>(); })(x[0]), TraceError);
  }
}

#include <functional>

#include "check.h"

using namespace weft;
using std::pair;

namespace {

using T = const Tensor&;
using Function = std::function<Tensor(T)>;
using Numbers = std::vector<double>;

Function summed(const Function& f) {
  return [f](T x) { return sum(f(x)); };
}

// Checks the gradient of the sum of `f`, and its derivative in the direction of ones by forward mode.
void expect_slope(const Function& f, T x, const Numbers& want,
                  std::source_location caller = std::source_location::current()) {
  expect(grad(summed(f))(x), want, 1e-5, caller);
  double total = 0;
  for (const double slope : want) total += slope;
  expect(jvp(summed(f), x, ones_like(x)).second, {total}, 1e-5, caller);
}

// `f` must drop the elements of `x` that are not `kept`. Then nothing that they hold changes a derivative of
// the first or second order, even behind a root. `bad` is NaN, or else a root's singular point.
void expect_dropped(const Function& f, T kept, const Numbers& bad = {not_a_number, 0},
                    std::source_location caller = std::source_location::current()) {
  const Function loss = [&](T x) { return sum(sin(f(sqrt(x)))); };
  const auto derivatives = jit([&](T x) {
    const Tensor direction = ones_like(x);
    const Tensor slope = grad(loss)(x);
    return concatenate({flatten(slope), flatten(jvp(grad(loss), x, direction).second),
                        flatten(grad(summed(grad(loss)))(x)),
                        reshape(jvp(loss, x, direction).second - sum(slope), {1})});
  });
  const Tensor good = 1 + rng::uniform(rng::key(1), kept.shape(), f64);
  eval(good);
  const Numbers want = derivatives(good).to_vector<double>();
  REQUIRE(std::ranges::all_of(want, [](double number) { return std::isfinite(number); }));
  expect(tensor(want.back()), {0}, 1e-9, caller);
  for (const double value : bad) {
    const Tensor x = where(kept, good, value);
    eval(x);
    expect(derivatives(x), want, 1e-9, caller);
  }
}

Tensor noise(const Shape& shape, int seed = 2) {
  const Tensor drawn = rng::normal(rng::key(seed), shape, f64) / 4;
  eval(drawn);
  return drawn;
}

// True in all but one position along an axis.
Tensor all_but(const Shape& shape, int axis, int position) {
  Tensor line = arange(shape[axis]) != position;
  while (axis + line.rank() < std::ssize(shape)) line = unsqueeze(line, -1);
  return broadcast_to(line, shape);
}

}  // namespace

TEST_SUITE("grad of what is dropped") {
  TEST_CASE("the dropped arm of where adds nothing") {
    expect_slope([](T x) { return where(x < 1, x, sqrt(x)); }, tensor(0.f), {1});
    const Function logarithm = [](T x) { return where(x > 0, log(x), 0); };
    const Tensor x = tensor({2.f, 0.f, -1.f, not_a_number});
    expect_slope(logarithm, x, {0.5, 0, 0, 0});
    expect(vmap(grad(logarithm))(x), {0.5, 0, 0, 0});
    expect(grad(summed(vmap(logarithm)))(x), {0.5, 0, 0, 0});
    expect(vmap(grad(grad(grad(logarithm))))(x), {0.25, 0, 0, 0});
    expect(vjp(logarithm, x).second(full({4}, 4.f)), {2, 0, 0, 0});
    expect(grad(summed(logarithm))(x.to(bf16)), {0.5, 0, 0, 0});
    expect_slope([](T v) { return where(v < 0, sqrt(-v), where(v > 1, log(v - 1), v)); },
                 tensor({-4.f, 0.f, 1.f, 3.f}), {-0.25, 1, 1, 0.5});
    expect_slope([&](T w) { return where(isnan(x), 0, square(x - w)); }, tensor(1.f), {4});
    expect_dropped([](T v) { return where(tensor({true, false, true}), v * sum(v, 0), 1); },
                   all_but({2, 3}, 1, 1));
  }

  TEST_CASE("a zero that is not dropped still meets an infinity") {
    expect_slope([](T x) { return square(sqrt(x)); }, tensor(0.f), {not_a_number});
    expect_slope([](T x) { return 0 * sqrt(x); }, tensor(0.f), {not_a_number});
    expect_slope([](T x) { return relu(sqrt(x)); }, tensor(-1.f), {not_a_number});
    expect_slope([](T x) { return where(x < 1, square(sqrt(x)), 0); }, tensor(0.f), {not_a_number});
    expect_slope([](T x) { return sqrt(x)[0]; }, zeros({2}), {inf, 0});
    expect(vjp([](T x) { return sqrt(x); }, tensor(0.f)).second(tensor(0.f)), {not_a_number});
  }

  TEST_CASE("nor does what no view or move takes") {
    expect_slope([](T x) { return stddev(x, 0)[1]; }, tensor({{3.f, 1.f}, {3.f, 5.f}}), {0, -0.5, 0, 0.5});
    const Tensor kept = all_but({4, 3}, 0, 1);
    const Tensor one = tensor(std::vector{1}, {});
    const Tensor hole = tensor({1});
    expect_dropped([](T x) { return x[0] * x[2] + x[-1]; }, kept);
    expect_dropped([](T x) { return slice(flip(x, 0), 0, 0, 4, 3); }, kept);
    expect_dropped([](T x) { return slice(flatten(transpose(softmax(x, 1))), 0, 0, 12, 2); }, kept);
    expect_dropped([](T x) { return take(log_softmax(x, 1), tensor({3, 0, 0})); }, kept);
    expect_dropped([&](T x) { return dynamic_slice(x * x, 0, one + 1, 2); }, kept);
    expect_dropped([&](T x) { return update_slice(exp(x), 0, one, slice(x, 0, 0, 1)); }, kept);
    expect_dropped([&](T x) { return scatter(exp(x), 0, full({1, 3}, 1, i32), slice(x, 0, 0, 1)); }, kept);
    expect_dropped([&](T x) { return scatter(zeros({2}, f64), 0, tensor({0, 1, 1, 0}), sum(x, 1)); }, kept);
    expect_dropped([&](T x) { return take(segment_reduce(x, tensor({1, 0, 1, 2}), 3, Reduce::sum), hole); },
                   kept);
    expect_dropped([](T x) { return slice(concatenate({x, pad(x, 0, 1, 1)}), 0, 2, 6); }, kept);
    expect_dropped([](T x) { return diagonal(x) * trace(x) + einsum("ii->i", x); }, eye(3) > 0);
    expect_dropped([](T x) { return tril(x); }, tril(ones({3, 3})) > 0);
    expect_dropped([](T x) { return cumsum(x, 0)[0] + cumprod(flip(x, 0), 0)[1] + cummax(x, 0)[0]; }, kept);
  }

  TEST_CASE("nor does a loser") {
    const Tensor x = tensor({0.f, 4.f});
    expect_slope([](T v) { return maximum(sqrt(v), 1); }, x, {0, 0.25});
    expect_slope([](T v) { return clip(sqrt(v), 1, 3); }, x, {0, 0.25});
    expect_slope([](T v) { return relu(log(v)); }, x, {0, 0.25});
    expect_slope([](T v) { return max(sqrt(v)); }, x, {0, 0.25});
    expect_slope([](T v) { return topk(sqrt(v), 1).first; }, x, {0, 0.25});
    expect_slope([](T v) { return max_pool2d(reshape(sqrt(v), {1, 1, 2}), {1, 2}); }, x, {0, 0.25});
    expect_slope([](T v) { return sqrt(relu(v - 3)); }, x, {0, 0.5});
  }

  TEST_CASE("nor a row of a composite") {
    const Tensor gain = noise({3});
    const Tensor kept = all_but({2, 3}, 0, 1);
    expect_dropped([&](T x) { return layer_norm(x, x[0], gain)[0] + rms_norm(x, x[0])[0]; }, kept);
    expect_dropped([](T x) { return (logsumexp(x, 1) + prod(x, 1) + var(x, 1))[0]; }, kept);
    expect_dropped([&](T x) { return attention(x, x, x)[0]; }, all_but({2, 2, 3}, 0, 1));
    const Tensor weight = 4 * eye(2, f64);
    expect_dropped([&](T x) { return solve(x + weight, x)[0] + det(x)[0] + cholesky(x + weight)[0]; },
                   all_but({2, 2, 2}, 0, 1));
    expect_dropped([&](T x) { return slice(solve_triangular(x, sum(x, 1), {.lower = true}), 0, 0, 2); },
                   all_but({3, 3}, 0, 2));
  }

  TEST_CASE("nor a row or a column that went through a matmul") {
    const Tensor rows = reshape(tensor({true, false, true}), {3, 1});
    expect_dropped([&](T x) { return where(rows, tanh(matmul(x[0], x[1][0] * eye(3, f64))), 0); },
                   all_but({2, 3, 3}, 1, 1));
    expect_dropped([&](T x) { return where(rows & transpose(rows), matmul(x, transpose(x)), 0); },
                   all_but({3, 2}, 0, 1));
    expect_dropped([&](T x) { return slice(tril(matmul(x, transpose(x))), 0, 0, 2); }, all_but({3, 2}, 0, 2));
    expect_dropped([&](T x) { return matmul(x, x[0])[0]; }, all_but({2, 2, 2}, 0, 1));

    // Too large to be masked term by term.
    const Tensor present_rows = unsqueeze(arange(18) != 1, 1);
    expect_dropped(
        [&](T x) { return where(present_rows, matmul(x, 0.01 * broadcast_to(x[0], {18, 18})), 0); },
        all_but({18, 18}, 0, 1));
    expect_dropped([&](T x) { return slice(tril(matmul(x, transpose(x))), 0, 0, 17) / 99; },
                   all_but({18, 18}, 0, 17));

    for (const int width : {3, 40}) {
      const Tensor present = unsqueeze(remainder(arange(20), 3) != 0, 1);
      const Tensor readings = noise({20, width});
      const auto slope = grad([&](const pair<Tensor, Tensor>& w, T xs) {
        return sum(where(present, square(matmul(relu(matmul(xs, w.first)), w.second)), 0));
      });
      const pair weights{noise({width, width}, 3), noise({width, 9}, 4)};
      const auto want = slope(weights, readings);
      const auto found = slope(weights, where(present, readings, not_a_number));
      expect(found.first, want.first.to_vector<double>(), 1e-12);
      expect(found.second, want.second.to_vector<double>(), 1e-12);
      const Tensor spoilt = where(unsqueeze(arange(20) == 1, 1), not_a_number, readings);
      expect(any(isnan(slope(weights, spoilt).second)), {1});
    }
  }

  TEST_CASE("nor a pixel or a filter that went through a conv") {
    const Tensor filters = noise({4, 1, 3, 3});
    for (const int stride : {1, 2}) {
      const auto corner = [&](T x) {
        const Tensor y = conv2d(x, filters * x[{0, 0, 0, 0}], {.stride = stride, .padding = 1, .groups = 2});
        return slice(y, 3, 0, 1);
      };
      expect_dropped(corner, all_but({1, 2, 4, 6}, 3, 2));
    }
    expect_dropped([&](T x) { return conv2d(x, reshape(x[{0, 0, 0}], {1, 1, 1, 1}), {.stride = 2}); },
                   all_but({1, 4, 4}, 1, 1));
    expect_dropped([&](T x) { return conv2d(x, slice(x, 0, 0, 1))[0]; }, all_but({2, 2, 3, 3}, 0, 1));
    expect_dropped([&](T x) { return conv2d(x[0], x, {.padding = 1})[0]; }, all_but({2, 2, 3, 3}, 0, 1));
  }

  TEST_CASE("nor a step, a carry or an output of a loop") {
    const auto step = [](T c, T x) { return pair{c * x, sin(c) + x}; };
    for (const bool checkpoint : {false, true}) {
      expect_dropped(
          [&](T x) { return slice(scan(step, x[0], x, {.checkpoint = checkpoint}).second, 0, 0, 5); },
          all_but({6, 2}, 0, 5));
    }
    expect_dropped([&](T x) { return scan(step, x[0], x).first[0]; }, all_but({3, 2}, 1, 1));
    expect_dropped([&](T x) { return scan([](T c, T v) { return pair{c * v, c}; }, x[0], x).second; },
                   all_but({3}, 0, 2));
    const auto product = [](T a, T b) { return a * b; };
    expect_dropped([&](T x) { return associative_scan(product, x, {.reverse = true})[1]; },
                   all_but({4, 2}, 0, 0));
    expect_dropped([&](T x) { return cond(x[0] > 0, [&] { return x * x; }, [&] { return x; })[0]; },
                   all_but({2}, 0, 1));
    expect_dropped([&](T x) { return cond(x[0] > 0, [&] { return x[0]; }, [&] { return x[1]; }); },
                   all_but({2}, 0, 1));
    const auto grow = [](T x) {
      return while_loop([](T c) { return c[0] < 3; }, [&](T c) { return c * x + 1; }, x, {.max_steps = 4})[0];
    };
    expect_dropped(grow, all_but({2}, 0, 1));
  }

  TEST_CASE("nor the padding of a batch of sequences") {
    const Tensor present = unsqueeze(unsqueeze(arange(9), 1) < tensor({9, 4, 0}), 2);
    for (const int width : {2, 24}) {
      const auto slope = grad([&](T w, T xs) {
        const auto step = [&](T h, const pair<Tensor, Tensor>& x) {
          return where(x.second, relu(matmul(h + x.first, w)), h);
        };
        return sum(fold(step, ones({3, width}, f64), pair{xs, present}));
      });
      const Tensor w = noise({width, width}, 3);
      const Tensor xs = noise({9, 3, width});
      expect(slope(w, where(present, xs, not_a_number)), slope(w, xs).to_vector<double>(), 1e-12);
    }
  }

  TEST_CASE("nor a loop of no steps, or a sum of nothing") {
    for (const int width : {1, 20}) {
      const auto slope = jit(grad([&](T w, T xs) {
        const auto step = [&](T c, T x) { return matmul(c, sqrt(w)) + x; };
        return sum(fold(step, ones({width}), xs)) + sum(xs * sum(log(w))) + sum(w);
      }));
      const Tensor w = full({width, width}, -1.f);
      const Numbers only_the_sum(static_cast<std::size_t>(width) * width, 1);
      expect(slope(w, zeros({0})), only_the_sum);
      expect(slope(w, dynamic(zeros({0}), 0, "n")), only_the_sum);
      expect(all(isnan(slope(w, dynamic(zeros({1}), 0, "n")))), {1});
    }
  }

  TEST_CASE("nor what went through a rule of the user's") {
    const auto root = [](const auto& rule) {
      const auto f = custom_gradient([](T x) { return sqrt(x); }, rule);
      return summed([f](T x) { return where(x > 1, f(log(x)), 0); });
    };
    const Tensor x = tensor({0., 1., std::exp(4.)});
    const double last = std::exp(-4.);
    expect(grad(root([](T dy, T y, T) { return dy / (2 * y); }))(x), {0, 0, last / 4}, 1e-12);
    expect(grad(root([](T dy, T y, T) { return clip(dy / y, -0.1, 0.1); }))(x), {0, 0, last / 10}, 1e-12);
    const auto constant = custom_gradient([](T v) { return v; }, [](T, T, T v) { return sqrt(v); });
    const auto branch = [&](T v) { return cond(v > 0, [&] { return constant(v); }, [&] { return v; }); };
    expect(grad(summed(vmap(branch)))(tensor({4.f, -1.f})), {2, 1});
  }
}

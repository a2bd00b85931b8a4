#include <functional>

#include "check.h"

using namespace weft;
using std::pair;

namespace {

using T = const Tensor&;
using Body = std::function<Tensor(T)>;
using Level = std::function<Tensor(const Body&, T)>;

// `level` around itself `depth` times, with `innermost` inside.
Body nested(const Level& level, int depth, const Body& innermost) {
  if (depth == 0) return innermost;
  return [level, inner = nested(level, depth - 1, innermost)](T x) { return level(inner, x); };
}

// Checks that every element of `total` is `steps` times `term`, as accurately as `sum` would give it.
void expect_total(T total, int steps, T term, double tolerance = 1e-6) {
  expect(max(abs(total.to(f64) / (steps * term.to(f64)) - 1)), {0}, tolerance);
}

}  // namespace

TEST_SUITE("grad of loops") {
  TEST_CASE("the gradient of a weight is summed as accurately as by sum") {
    constexpr int steps = 100'003;
    const Tensor tenth = tensor(0.1f);
    const auto through = [&](const auto& term, T weight, bool checkpoint = false) {
      return grad([&](T w) {
        const auto step = [&](T c, T x) { return c + term(w, x); };
        return fold(step, zeros({}, w.dtype()), broadcast_to(tenth.to(w.dtype()), {steps}),
                    {.checkpoint = checkpoint});
      })(weight);
    };
    const auto scale = [](T w, T x) { return w * x; };
    expect_total(through(scale, tenth), steps, tenth);
    expect_total(through(scale, tenth, true), steps, tenth);
    expect_total(through(scale, tenth.to(bf16)), steps, tenth.to(bf16), 4e-3);
    const auto look_up = [](T table, T x) { return sum(table[x.to(i32)] * x); };
    expect_total(through(look_up, ones({3, 2}))[0], steps, tenth);
    const auto in_branch = [](T w, T x) { return cond(x > 0, [&] { return w * x; }, [&] { return w; }); };
    expect_total(through(in_branch, tenth), steps, tenth);
  }

  TEST_CASE("so is that of a matrix, which is a product after the loop") {
    const Tensor tenth = tensor(0.1f);
    const auto slope = jit(grad([](T w, T xs) {
      return sum(scan([&](T c, T x) { return pair{c, matmul(x, w)}; }, zeros({}), xs).second * xs[{0, 0}]);
    }));
    for (const int steps : {5, 64, 10'007}) {
      const Tensor xs = full({steps, 20}, 0.1f, f32);
      expect_total(slope(ones({20, 20}), dynamic(xs, 0, "n")), steps, tenth * tenth);
    }
  }
}

TEST_SUITE("vmap") {
  TEST_CASE("loops and branches nest to any depth") {
    const Tensor xs = tensor({0.f, 1.f});
    const Body increment = [](T x) { return x + 1; };
    const auto is_small = [](T c) { return c < 3; };
    const Level loop = [&](const Body& inner, T x) { return while_loop(is_small, inner, x); };
    expect(vmap(nested(loop, 9, increment))(xs), {3, 3});
    expect(vmap(nested(loop, 40, increment))(xs), {3, 3});
    expect(jvp(nested(loop, 40, increment), xs[0], xs[1]).second, {1});

    const Level bounded = [&](const Body& inner, T x) {
      return while_loop(is_small, inner, x, {.max_steps = 1});
    };
    const Level branch = [&](const Body& inner, T x) {
      return cond(x < 1, [&] { return inner(x); }, [&] { return x; });
    };
    // Its carry comes to vary only in the first step.
    const Level total = [](const Body& inner, T x) {
      return fold([&](T c, T) { return c + inner(x); }, zeros({}), arange(1));
    };
    const Body twice = [](T x) { return 2 * x; };
    expect(vmap(grad(nested(bounded, 10, twice)))(xs), {2, 2});
    expect(vmap(grad(nested(branch, 30, twice)))(xs), {2, 1});
    expect(vmap(grad(nested(total, 30, twice)))(xs), {2, 2});
  }
}

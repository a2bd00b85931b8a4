#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

using Two = std::pair<Tensor, Tensor>;

Tensor doubles(std::initializer_list<double> values) { return tensor(std::vector(values)).to(f64); }
Tensor exactly(double value) { return full({}, value, f64); }

// Newton's method for the square root, which no gradient can go through.
Tensor iterated_root(const Tensor& a) {
  return while_loop([&](const Tensor& x) { return any(abs(x * x - a) > a * 1e-14); },
                    [&](const Tensor& x) { return (x + a / x) / 2; }, a + 1);
}

Tensor root_by_rule(const Tensor& a) {
  return custom_jvp(iterated_root,
                    [](const Tensor& da, const Tensor& y, const Tensor&) { return da / (2 * y); })(a);
}

Tensor root_by_equation(const Tensor& a) {
  return custom_root([&](const Tensor& x) { return x * x - a; }, a,
                     [&](const auto&, const Tensor&) { return iterated_root(a); });
}

const auto sixty_steps = [](const auto& step, const auto& guess) {
  return while_loop([](const auto& now) { return now.first < 60; },
                    [&](const auto& now) { return std::pair{now.first + 1, step(now.second)}; },
                    std::pair{zeros({}, i32), guess})
      .second;
};

Tensor waves(const Shape& shape, double phase) {
  Dim count = 1;
  for (const Dim& size : shape) count *= size;
  const Tensor positions = arange(count, f64);
  const Tensor values = reshape(sin(positions * positions * 0.37 + phase), shape);
  eval(values);
  return values;
}

template <class F>
auto forwards(F function) {
  return [f = std::move(function)](const Tensor& x) { return jvp(f, x, ones_like(x)).second; };
}

}  // namespace

TEST_SUITE("custom derivatives") {
  TEST_CASE("a rule for jvp and an equation each serve both modes, to any order") {
    for (const auto root : {root_by_rule, root_by_equation}) {
      const Tensor four = exactly(4);
      expect(stack({root(four), forwards(root)(four), grad(root)(four)}), {2, 0.25, 0.25}, 1e-12);
      expect(stack({grad(grad(root))(four), forwards(grad(root))(four), grad(forwards(root))(four),
                    forwards(forwards(root))(four)}),
             std::vector(4, -1.0 / 32), 1e-12);
      expect(grad(forwards(grad(root)))(four), {3.0 / 256}, 1e-12);
    }
  }

  TEST_CASE("they work under vmap, jit and loops, and in a text") {
    for (const auto root : {root_by_rule, root_by_equation}) {
      const Tensor a = doubles({1, 4, 16});
      const auto total = [&](const Tensor& v) { return sum(vmap(root)(v)); };
      expect(vmap(grad(root))(a), {0.5, 0.25, 0.125}, 1e-12);
      const auto slopes = jit(grad(total));
      expect(slopes(a), {0.5, 0.25, 0.125}, 1e-12);
      expect(slopes(doubles({25, 100})), {0.1, 0.05}, 1e-12);
      expect(slopes(zeros({0}, f64)), {});
      const auto twice = [&](const Tensor& v) {
        return fold([&](const Tensor& c, const Tensor&) { return root(c); }, v, arange(2));
      };
      expect(grad(twice)(exactly(16)), {1.0 / 32}, 1e-12);
      const auto where_positive = [&](const Tensor& v) {
        return sum(vmap(
            [&](const Tensor& x) { return cond(x > 0, [&] { return root(x); }, [&] { return x; }); })(v));
      };
      expect(grad(where_positive)(doubles({4, 0})), {0.25, 1}, 1e-12);

      const auto named = [&](const Program::Named& in) { return Program::Named{{"y", root(in.at("a"))}}; };
      const Program read = Program::parse(Program::trace(named, {{"a", dynamic(a, 0, "n")}}).text());
      expect(grad([&](const Tensor& v) { return sum(read({{"a", v}}).at("y")); })(doubles({4, 25})),
             {0.25, 0.1}, 1e-12);
    }
  }

  TEST_CASE("a rule for jvp takes trees, further arguments and loops") {
    const auto totals = custom_jvp(
        [](const Two& p, const Tensor& scale) {
          return Two{cumsum(p.first * p.second, 0) * scale, argmax(p.first)};
        },
        [](const Two& dp, const Two& y, const Two& p, const Tensor& scale) {
          const auto add = [](const Tensor& c, const Tensor& x) { return Two{c + x, c + x}; };
          const Tensor terms = dp.first * p.second + p.first * dp.second;
          return Two{scan(add, zeros({}, f64), terms).second * scale, zeros_like(y.second)};
        });
    const Tensor a = doubles({1, 2, 3});
    const Tensor b = doubles({4, 5, 6});
    const Two both = grad([&](const Two& p) { return sum(totals(p, exactly(2)).first); })(Two{a, b});
    expect(both.first, {24, 20, 12});
    expect(both.second, {6, 8, 6});
    expect(forwards([&](const Tensor& v) { return totals(Two{v, b}, exactly(2)).first; })(a), {8, 18, 30});
  }

  TEST_CASE("a fixed point has the gradient of its limit, by all that it captures") {
    for (const int side : {5, 40}) {
      const Two weights{waves({side, side}, 1) * (0.3 / std::sqrt(side)), waves({side}, 2)};
      const auto loss = [&](const Two& w, bool is_implicit) {
        const auto step = [&](const Tensor& x) { return tanh(matmul(w.first, x) + w.second); };
        const Tensor start = zeros({side}, f64);
        return sum(square(
            is_implicit ? custom_fixed_point(step, start, sixty_steps)
                        : fold([&](const Tensor& x, const Tensor&) { return step(x); }, start, arange(60))));
      };
      const auto curvature = [&](bool is_implicit) {
        const auto [slope, change] =
            jvp([&](const Two& w) { return grad(loss)(w, is_implicit); }, weights, weights);
        return concatenate({flatten(slope.first), slope.second, change.second});
      };
      expect(curvature(true), curvature(false).to_vector<double>(), 1e-10);
    }
  }

  TEST_CASE("the built-in solver takes indefinite systems, and gives NaN for a singular one") {
    const auto slope_through = [](const auto& map, const Tensor& b) {
      const auto solution = [&](const Tensor& right) {
        return custom_root([&](const Tensor& x) { return map(x) - right; }, zeros_like(right),
                           [](const auto&, const Tensor& guess) { return guess; });
      };
      return jvp(solution, b, b).second;
    };
    // No step but the last lowers the residual of a cyclic shift.
    const Tensor first = (arange(50) == 0).to(f64);
    expect(slope_through([](const Tensor& x) { return roll(x, 1); }, first),
           roll(first, -1).to_vector<double>(), 1e-12);
    const Tensor matrix = waves({50, 50}, 3);
    const Tensor b = waves({50}, 4);
    expect(matmul(matrix, slope_through([&](const Tensor& x) { return matmul(matrix, x); }, b)),
           b.to_vector<double>(), 1e-10);
    expect(slope_through([&](const Tensor& x) { return x * (1 - first); }, b),
           std::vector<double>(50, not_a_number));
  }

  TEST_CASE("where GMRES stalls the matrix is formed, if it fits") {
    const auto first_row = [](const Tensor& rate, const Tensor& a) {
      return grad([&](const Tensor& v) {
        return custom_fixed_point([&](const Tensor& x) { return rate * roll(x, 1) + v; }, v,
                                  [](const auto&, const Tensor& guess) { return guess; })[0];
      })(a);
    };
    // The k-th element from the end comes round to the front in k steps.
    const auto error = [](const Tensor& row, double rate) {
      const std::int64_t count = row.shape(0).value();
      const Tensor powers = roll(pow(rate, arange(count, f64)), -1);
      return max(abs(flip(row, 0) * (1 - std::pow(rate, count)) - powers));
    };
    const auto named = [&](const Program::Named& in) {
      return Program::Named{{"rows", vmap([&](const Tensor& rate) { return first_row(rate, in.at("a")); })(
                                         doubles({0.5, 0.9999}))}};
    };
    const Program read =
        Program::parse(Program::trace(named, {{"a", dynamic(zeros({30}, f64), 0, "n")}}).text());
    // The interpreter would take many minutes over the larger ones.
    std::vector counts{30, 129};
    if (default_device() != Device::reference()) counts.insert(counts.end(), {300, 4097});
    for (const int count : counts) {
      const Tensor rows = read({{"a", zeros({count}, f64)}}).at("rows");
      expect(error(rows[0], 0.5), {0}, 1e-11);
      expect(error(rows[1], 0.9999), {count > 4096 ? not_a_number : 0}, 1e-11);
    }
  }

  TEST_CASE("the items of a vmap do not each get memory for a matrix") {
    constexpr std::int64_t items = 32;
    // The interpreter counts no bytes, and is slow.
    const std::int64_t count = default_device() == Device::reference() ? 20 : 2'000;
    const Tensor a = 2 + waves({items, count}, 1);
    const Tensor slopes = vmap(grad([](const Tensor& v) { return sum(root_by_equation(v)); }))(a);
    reset_stats();
    eval(slopes);
    CHECK_COUNT(stats().peak_bytes < items * count * count * 8 / 2);
    expect(max(abs(slopes - 0.5 / sqrt(a))), {0}, 1e-12);
  }

  TEST_CASE("a large root forms no matrix, and one's own linear solver replaces the built-in one") {
    constexpr std::int64_t count = 60'000;
    const Tensor a = linspace(1, 4, count, f64);
    const Tensor slopes = grad([](const Tensor& v) { return sum(root_by_equation(v)); })(a);
    reset_stats();
    eval(slopes);
    CHECK_COUNT(stats().peak_bytes < 100 * count * 8);
    expect(max(abs(slopes - 0.5 / sqrt(a))), {0}, 1e-12);

    const auto by_diagonal = [](const auto& map, const Two& b) {
      const Two diagonal = map(Two{ones_like(b.first), ones_like(b.second)});
      return Two{b.first / diagonal.first, b.second / diagonal.second};
    };
    const auto roots = [&](const Tensor& v) {
      const auto residual = [&](const Two& x) { return Two{square(x.first) - v, exp(x.second) - v}; };
      const auto solve = [&](const auto&, const Two&) { return Two{iterated_root(v), log(v)}; };
      const Two x = custom_root(residual, Two{v, v}, solve, by_diagonal);
      return sum(x.first + x.second);
    };
    const Tensor own = grad(roots)(dynamic(doubles({4, 16}), 0, "n"));
    CHECK(dump(own).find("dynamic_slice") == std::string::npos);
    expect(own, {0.5, 0.1875}, 1e-12);
  }

  TEST_CASE("a rule that cannot serve is refused") {
    const Tensor x = doubles({1, 2});
    const auto same = [](const Tensor& v) { return v; };
    const auto slope = [&](const auto& f) { grad([&](const Tensor& v) { return sum(f(v)); })(x); };
    const auto squared = [](const Tensor& t, const Tensor&, const Tensor&) { return t * t; };
    const auto forgetful = [](const Tensor&, const Tensor&, const Tensor& v) { return cos(v); };
    const auto summed = [](const Tensor& t, const Tensor&, const Tensor&) { return sum(t); };
    const auto total = [](const Tensor& v) { return sum(v); };
    const auto keep = [](const auto&, const Tensor& guess) { return guess; };
    const auto bypassing = [&](const Tensor& v) {
      return custom_jvp([&](const Tensor& u) { return u * v; }, squared)(v);
    };
    expect_blame<ValueError>([&] { slope(custom_jvp(same, squared)); }, "custom_jvp", "not linear");
    expect_blame<ValueError>([&] { slope(custom_jvp(same, forgetful)); }, "custom_jvp", "not linear");
    expect_blame<ShapeError>([&] { custom_jvp(same, summed)(x); }, "custom_jvp", "its tangent is f64[]");
    CHECK_THROWS_WITH_AS(slope(bypassing), doctest::Contains("not in its first argument"), ValueError);
    expect_blame<ShapeError>([&] { custom_root(total, x, keep); }, "custom_root", "its residual is f64[]");
    expect_blame<TypeError>([&] { custom_fixed_point(same, arange(2), keep); }, "custom_fixed_point",
                            "only floats");
  }
}

TEST_SUITE("jacobian") {
  TEST_CASE("blocks have the axes of the result and then those of the argument") {
    for (const JacobianMode mode : {JacobianMode::reverse, JacobianMode::forward}) {
      const auto product = [](const Two& p) { return matmul(p.first, p.second); };
      const Two x{reshape(doubles({1, 2, 3, 4, 5, 6}), {2, 3}), doubles({7, 8, 9})};
      const Two blocks = jacobian(product, {mode})(x);
      CHECK((blocks.first.shape() == Shape{2, 2, 3}));
      expect(blocks.first, {7, 8, 9, 0, 0, 0, 0, 0, 0, 7, 8, 9});
      expect(blocks.second, {1, 2, 3, 4, 5, 6});

      const auto split =
          jit(jacobian([](const Tensor& v, Scalar scale) { return Two{sum(v) * scale, v * v}; }, {mode}));
      expect(split(doubles({1, 2, 3}), 2).first, {2, 2, 2});
      expect(split(doubles({1, 2}), 2).second, {2, 0, 0, 4});
      CHECK((split(zeros({0}, f64), 2).second.shape() == Shape{0, 0}));

      const std::vector<Two> rows = jacobian([](const Two& p) { return Two{p.first * p.second, p.second}; },
                                             {mode})(Two{exactly(3), doubles({1, 2})});
      expect(concatenate({rows[0].first, flatten(rows[0].second), rows[1].first}), {1, 2, 3, 0, 0, 3, 0, 0});
      const Tensor weak = jacobian([&](const Tensor& v) { return v * v * x.second; }, {mode})(full({}, 0.1));
      expect(weak, {1.4, 1.6, 1.8}, 1e-14);
    }
  }

  TEST_CASE("a hessian is a Jacobian of a Jacobian") {
    const auto valley = [](const Tensor& v) { return square(1 - v[0]) + 100 * square(v[1] - square(v[0])); };
    expect(vmap(hessian(valley))(reshape(doubles({1, 1, 0, 0}), {2, 2})),
           {802, -400, -400, 200, 2, 0, 0, 200});
    const std::vector<Two> blocks = hessian([](const Two& p) { return p.first * sum(square(p.second)); })(
        Two{exactly(3), doubles({1, 2})});
    expect(blocks[0].second, {2, 4});
    expect(blocks[1].second, {6, 0, 0, 6});
  }

  TEST_CASE("a power that is written without abs has its hessian at 0") {
    const auto power = [](const Tensor& v) {
      const Tensor z = make_complex(v[0], 2 * v[1]);
      return real(z * conj(z));
    };
    expect(hessian(power)(zeros({2}, f64)), {2, 0, 0, 8});
    expect(hessian([](const Tensor& v) { return square(abs(v)); })(exactly(0)), {2});
  }

  TEST_CASE("it refuses what has no derivative") {
    const Tensor x = doubles({1, 2});
    const auto position = [](const Tensor& v) { return argmax(v); };
    const auto turned = [](const Tensor& v) { return make_complex(v, v); };
    expect_blame<TypeError>([&] { jacobian(position)(x); }, "jacobian", "result is i64[]");
    expect_blame<TypeError>([&] { hessian(position)(arange(2)); }, "hessian", "x is i64[2]");
    expect_blame<TypeError>([&] { jacobian(turned)(x); }, "jacobian", "use JacobianMode::forward");
    expect(imag(jacobian(turned, {JacobianMode::forward})(x)), {1, 0, 0, 1});
    const auto power = [](const Tensor& z) { return sum(real(z * conj(z))); };
    expect_blame<TypeError>([&] { hessian(power)(turned(x)); }, "hessian", "must be real");
  }
}

TEST_SUITE("checkpoint") {
  TEST_CASE("a gradient keeps nothing of the function") {
    constexpr std::int64_t state = 256 * 32 * 8;
    const Tensor x = waves({256, 32}, 1);
    const Tensor w = waves({32, 32}, 2) / 4;
    const auto measure = [&](bool in_a_loop, bool keeps) {
      const Tensor slope = grad([&](const Tensor& weights) {
        const auto block = [&](Tensor h) {
          for (int layer = 0; layer < 8; ++layer) h = sin(matmul(h, weights));
          return h;
        };
        const auto step = [&](const Tensor& h, const Tensor&) {
          return keeps ? block(h) : checkpoint(block)(h);
        };
        Tensor h = x;
        for (int i = 0; i < 8 && !in_a_loop; ++i) h = step(h, {});
        return sum(in_a_loop ? fold(step, x, arange(8)) : h);
      })(w);
      reset_stats();
      eval(slope);
      return std::pair{slope, stats().peak_bytes};
    };
    for (const bool in_a_loop : {false, true}) {
      const auto [plain, kept] = measure(in_a_loop, true);
      const auto [again, recomputed] = measure(in_a_loop, false);
      CHECK_COUNT(kept > 64 * state);
      CHECK_COUNT(recomputed < std::min(48 * state, kept / 4));
      expect(again, plain.to_vector<double>(), 1e-10);
    }
  }

  TEST_CASE("it changes no value, under any transform or in a text") {
    const auto cube = checkpoint(
        [](const Tensor& v, int times) { return Two{checkpoint([&] { return v * v; })() * v * times, v}; });
    const auto f = [&](const Tensor& v) { return cube(v, 2).first; };
    expect(vmap(grad(grad(f)))(doubles({1, 2})), {12, 24});
    expect(jit(forwards(f))(doubles({1, 2})), {6, 24});
    const auto named = [&](const Program::Named& in) { return Program::Named{{"y", f(in.at("x"))}}; };
    const std::string text = Program::parse(Program::trace(named, {{"x", exactly(1)}}).text()).text();
    CHECK(text.find(" checkpoint {") != std::string::npos);
    expect(checkpoint([] { return full({}, 0.1); })() * exactly(1), {0.1});
  }
}

TEST_SUITE("cond of many branches") {
  TEST_CASE("only the chosen branch runs, and the index is clamped") {
    const Tensor table = doubles({1, 2});
    const auto choose = jit([&](const Tensor& index, const Tensor& x) {
      return cond(index, std::tuple{[&] { return x * 2; }, [&] { return take(table, index + 5); },
                                    [&] { return x * x; }});
    });
    expect(choose(full({}, -3, i8), exactly(5)), {10});
    expect(choose(full({}, 2, i8), exactly(5)), {25});
    expect(choose(full({}, 100, i8), exactly(5)), {25});
    CHECK_THROWS_AS(eval(choose(full({}, 1, i8), exactly(5))), IndexError);
    const auto slope = [&](const Tensor& index) {
      return grad([&](const Tensor& x) { return choose(index, x); })(exactly(5));
    };
    expect(vmap(slope)(tensor({0, 2, 7})), {2, 10, 10});
  }

  TEST_CASE("code grows with the branches, and depth with their logarithm") {
    const auto slope = [](int count, int index) {
      return grad([&](const Tensor& x) {
        std::vector<std::function<Tensor()>> branches;
        branches.reserve(count);
        for (int i = 0; i < count; ++i) branches.emplace_back([&x, i] { return x * x * i; });
        return cond(tensor(index), branches);
      })(tensor(1.5f));
    };
    const auto lines = [&](int count) { return std::ranges::count(dump(slope(count, 0)), '\n'); };
    CHECK(lines(256) < 5 * lines(64));
    expect(slope(100, 77), {231});
    expect(slope(1, 3), {0});
  }

  TEST_CASE("errors name the branches") {
    Tensor x = ones({2});
    const auto same = [&] { return x; };
    const std::tuple three{same, same, [&] { return sum(x); }};
    const std::vector<std::function<Tensor()>> none;
    expect_blame<ShapeError>([&] { cond(tensor(0), three); }, "cond",
                             "branch 1 as f32[2] but branch 2 as f32[]");
    expect_blame<TypeError>([&] { cond(x[0], three); }, "cond", "a single integer");
    expect_blame<ShapeError>([&] { cond(arange(2), three); }, "cond", "a single integer");
    expect_blame<ValueError>([&] { cond(tensor(0), none); }, "cond", "no branch");
  }
}

#include "check.h"

using namespace weft;
using std::pair;

namespace {

using TwoTensors = pair<Tensor, Tensor>;

// `f()` if `predicate` holds, and otherwise -1.
template <class F>
Tensor only_if(const Tensor& predicate, const F& f, DType dtype = f32) {
  return cond(predicate, f, [&] { return full({}, -1, dtype); });
}

// How many halvings bring `n` to 1. From 0 it would never end.
Tensor halvings(const Tensor& n) {
  const auto halve = [](const TwoTensors& s) { return TwoTensors{floor_divide(s.first, 2), s.second + 1}; };
  return while_loop([](const TwoTensors& s) { return s.first != 1; }, halve, TwoTensors{n, zeros({})}).second;
}

// Checks the gradient by a shared `w` of the sum of `f(w, x)` over the items of `xs`, in both orders.
template <class F>
void expect_shared_gradient(const F& f, const Tensor& w, const Tensor& xs, const std::vector<double>& want,
                            std::source_location caller = std::source_location::current()) {
  const VmapOptions options{.in_axes = {unmapped, 0}};
  expect(grad([&](const Tensor& v) { return sum(vmap(f, options)(v, xs)); })(w), want, 1e-6, caller);
  expect(sum(vmap(grad(f), options)(w, xs), 0), want, 1e-6, caller);
}

// The log-likelihood of readings of two states, some of which may be missing.
Tensor filter_likelihood(const Tensor& noise, const Tensor& zs) {
  const auto step = [&](const TwoTensors& carry, const Tensor& z) {
    const Tensor p = carry.second + noise * eye(2);
    const auto update = [&] {
      const Tensor s = p + eye(2);
      const Tensor miss = z - carry.first;
      const Tensor gain = transpose(solve(s, p));
      const Tensor root = cholesky(s);
      return pair{TwoTensors{carry.first + matmul(gain, miss), p - matmul(gain, p)},
                  -0.5 * matmul(miss, solve(s, miss)) - log(root[{0, 0}] * root[{1, 1}])};
    };
    return cond(isnan(z[0]), [&] { return pair{TwoTensors{carry.first, p}, zeros({})}; }, update);
  };
  return scan(step, TwoTensors{zeros({2}), tensor({{2.f, 1.f}, {1.f, 2.f}})}, zs).second;
}

}  // namespace

TEST_SUITE("vmap") {
  TEST_CASE("a branch that an item does not take raises nothing") {
    const Tensor table = tensor({10.f, 20.f, 30.f});
    const Tensor places = tensor({1, 99, -99, 0});
    const auto inside = [&](const auto& f) {
      return vmap([&](const Tensor& i) { return only_if(abs(i) < 2, [&] { return f(i); }); })(places);
    };
    expect(inside([&](const Tensor& i) { return table[i]; }), {20, -1, -1, 10});
    expect(inside([&](const Tensor& i) { return sum(dynamic_slice(table, 0, i, 2)); }), {50, -1, -1, 30});
    expect(inside([&](const Tensor& i) { return sum(update_slice(table, 0, i, ones({2}))); }),
           {12, -1, -1, 32});
    expect(inside([&](const Tensor& i) { return sum(scatter(table, 0, reshape(i, {1}), ones({1}))); }),
           {41, -1, -1, 51});
    const auto lower = [&](const Tensor& i) {
      return sum(scatter_reduce(table, 0, reshape(i, {1}), ones({1}), Reduce::amin));
    };
    expect(inside(lower), {41, -1, -1, 51});
    const auto entry = [](const Tensor& all, const Tensor& i) {
      return only_if(abs(i) < 2, [&] { return all[i]; });
    };
    expect_shared_gradient(entry, table, places, {1, 1, 0});
    expect(inside([&](const Tensor& i) { return floor_divide(196, i - 99).to(f32); }), {-2, -1, -1, -2});
    expect(inside([&](const Tensor& i) { return halvings(8 * i + 8); }), {4, -1, -1, 3});
    const auto in_loop = [&](const Tensor& i) {
      return fold([&](const Tensor& c, const Tensor& t) { return c + table[i + t]; }, zeros({}), arange(2));
    };
    expect(inside(in_loop), {50, -1, -1, 30});
    expect(inside([&](const Tensor& i) { return only_if(i > 0, [&] { return table[i + 1]; }); }),
           {30, -1, -1, -1});
    CHECK_THROWS_AS(eval(inside([&](const Tensor& i) { return table[i + 2]; })), IndexError);
  }

  TEST_CASE("nor does work that the items share, in a branch that none takes") {
    const Tensor table = tensor({10.f, 20.f, 30.f});
    const auto with = [&](const auto& f, int shared, float flag) {
      const auto item = [&](const Tensor& x) {
        return only_if(x > 0, [&] { return f(tensor({shared})[0], x); });
      };
      return vmap(item)(tensor({0.f, flag}));
    };
    const auto read = [&](const Tensor& i, const Tensor&) { return table[i]; };
    const auto divide = [&](const Tensor& i, const Tensor&) { return remainder(7, i).to(f32); };
    const auto count = [&](const Tensor& n, const Tensor&) { return halvings(n); };
    const auto carry_along = [&](const Tensor& n, const Tensor& x) {
      const auto halve = [](const TwoTensors& s) {
        return TwoTensors{floor_divide(s.first, 2), s.second * 3};
      };
      return while_loop([](const TwoTensors& s) { return s.first != 1; }, halve, TwoTensors{n, x}).second;
    };
    expect(stack({with(read, 9, 0), with(divide, 0, 0), with(count, 0, 0), with(carry_along, 0, 0)}),
           std::vector<double>(8, -1));
    expect(stack({with(read, 2, 1), with(divide, 4, 1), with(count, 4, 1), with(carry_along, 4, 1)}),
           {-1, 30, -1, 3, -1, 2, -1, 9});
    CHECK_THROWS_AS(eval(with(read, 9, 1)), IndexError);
  }

  TEST_CASE("nor does a read from an empty axis") {
    const auto look_up = [](const Tensor& table, const Tensor& i, Dim slack) {
      return only_if(i < table.shape(0) + slack,
                     [&] { return table[i] + sum(dynamic_slice(table, 0, i, 1)); });
    };
    const auto f = jit(vmap(look_up, {.in_axes = {unmapped, 0, unmapped}}));
    for (const int length : {2, 0, 1}) {
      const Tensor table = dynamic(tensor(std::vector(length, 2.f), {length}), 0, "n");
      expect(f(table, tensor({0, 1}), 0), {length > 0 ? 4. : -1., length > 1 ? 4. : -1.});
      CHECK_THROWS_AS(eval(f(table, tensor({0, 2}), 3)), IndexError);
    }
  }

  TEST_CASE("each item leaves a while_loop in its own time, and then raises nothing") {
    expect(vmap(halvings)(tensor({1, 64, 5})), {0, 6, 2});
    expect(vmap(vmap(halvings))(tensor({{1, 64}, {5, 2}})), {0, 6, 2, 1});
    expect(vmap(halvings)(zeros({0}, i32)), {});
    // After its last step, an item's index is outside, its divisor is 0, and its inner loop has no end.
    const auto walk = [](const Tensor& row, const Tensor& start) {
      const auto step = [&](const TwoTensors& s) {
        const Tensor left = 3 - s.first;
        return TwoTensors{s.first + 1,
                          s.second + row[s.first] + floor_divide(6, left).to(f32) + halvings(left)};
      };
      return while_loop([](const TwoTensors& s) { return s.first < 3; }, step, TwoTensors{start, zeros({})})
          .second;
    };
    expect(vmap(walk)(full({3, 3}, 100.f), tensor({0, 2, 3})), {313, 106, 0});
  }

  TEST_CASE("items that differ in their steps still run in lanes") {
    std::vector<int> starts;
    std::vector<double> steps;
    for (int i = 0; i < 3 * 333; ++i) {
      starts.push_back(i % 7 == 0 ? 0 : i);
      if (i % 3 == 0) steps.push_back(0);
      steps.back() += starts.back() == 0 ? -1 : std::ilogb(i) + 20;
    }
    const Tensor table = tensor({10.f, 20.f});
    const auto total = [&](const Tensor& row, const Tensor& place) {
      const auto add = [&](const Tensor& c, const Tensor& n) {
        return c + only_if(n > 0, [&] { return halvings(n) + table[place]; });
      };
      return fold(add, zeros({}), row);
    };
    const auto all = vmap(total, {.in_axes = {0, unmapped}});
    const Tensor rows = tensor(starts, {333, 3});
    const Tensor place = tensor(std::vector{1}, {});
    CHECK_COUNT(dump(all(rows, place), Stage::plan).find("are independent") != std::string::npos);
    expect(all(rows, place), steps);
    expect(vmap(all, {.in_axes = {0, unmapped}})(reshape(rows, {9, 37, 3}), place), steps);
    const auto on_names = [&](const Program::Named& in) {
      return Program::Named{{"y", all(in.at("x"), place)}};
    };
    const Program program = Program::parse(Program::trace(on_names, {{"x", dynamic(rows, 0, "b")}}).text());
    expect(program({{"x", rows}}).at("y"), steps);
  }

  TEST_CASE("a long batch of searches is cut into lanes, and so is its gradient") {
    const auto root = [](const WhileOptions& options) {
      return [options](const Tensor& a) {
        return while_loop([&](const Tensor& x) { return abs(x * x - a) > 1e-5 * a; },
                          [&](const Tensor& x) { return 0.5 * (x + a / x); }, a, options);
      };
    };
    const Tensor roots = 2 + arange(20'000, f32) / 100;
    const Tensor squares = square(roots);
    eval(squares);
    const Tensor slopes = vmap(grad(root({.max_steps = 16})))(squares);
    for (const Tensor& found :
         {vmap(root({}))(squares), vmap(root({.max_steps = 16}))(squares), 0.5 / slopes}) {
      const std::string plan = dump(found, Stage::plan);
      CHECK_COUNT(
          (plan.find("are independent") != std::string::npos && plan.find("repeat") == std::string::npos));
      expect(max(abs(found / roots - 1)), {0}, 1e-3);
    }
  }

  TEST_CASE("a branch that an item does not take gives no NaN to a gradient") {
    const auto root = [](const Tensor& x) { return only_if(x > 0, [&] { return sqrt(x); }); };
    const Tensor x = tensor({4.f, 0.f, -1.f, not_a_number});
    const auto total = [](const auto& f) { return [f](const Tensor& all) { return sum(f(all)); }; };
    expect(vmap(grad(root))(x), {0.25, 0, 0, 0});
    expect(grad(total(vmap(root)))(x), {0.25, 0, 0, 0});
    expect(jvp(vmap(root), x, ones({4})).second, {0.25, 0, 0, 0});
    expect(grad(total(grad(total(vmap(root)))))(x), {-0.03125, 0, 0, 0});
    expect(grad(total(vmap(vmap(root))))(reshape(x, {2, 2})), {0.25, 0, 0, 0});

    const auto scaled = [](const Tensor& w, const Tensor& v) {
      return only_if(v > 0, [&] { return w * sqrt(v); });
    };
    expect_shared_gradient(scaled, tensor(3.f), x, {2});
    const auto nested = [](const Tensor& w, const Tensor& v) {
      return only_if(v > 0, [&] { return sqrt(v) * cond(v > 9, [&] { return 2 * w; }, [&] { return w; }); });
    };
    expect_shared_gradient(nested, tensor(3.f), x, {2});
    const auto in_loop = [](const Tensor& w, const Tensor& v) {
      const auto step = [&](const Tensor& c, const Tensor&) { return c * sqrt(v) + w; };
      return only_if(v > 0, [&] { return fold(step, w, arange(2)); });
    };
    expect_shared_gradient(in_loop, tensor(3.f), x, {7});
    const auto by_none = [](const Tensor& w, const Tensor& v) {
      return only_if(v > 9, [&] { return sqrt(w) * v; });
    };
    expect_shared_gradient(by_none, tensor(-1.f), x, {0});
  }

  TEST_CASE("nor does a step that it does not take") {
    // One more step would take the root of a negative number.
    const auto descend = [](const Tensor& w, const Tensor& x) {
      return while_loop([](const Tensor& v) { return v > 0; },
                        [&](const Tensor& v) { return w * sqrt(v) - 3; }, x, {.max_steps = 4});
    };
    const Tensor x = tensor({-1.f, 4.f, 49.f});
    expect(vmap(descend, {.in_axes = {unmapped, 0}})(tensor(1.f), x), {-1, -1, -1});
    expect_shared_gradient(descend, tensor(1.f), x, {2 + (2 + 7. / 4)});
    const auto unbounded = [](const Tensor& start) {
      return while_loop([](const Tensor& v) { return v > 0; }, [](const Tensor& v) { return sqrt(v) - 3; },
                        start);
    };
    expect(jvp(vmap(unbounded), x, ones({3})).second, {1, 0.25, 0.25 / 14}, 1e-6);
  }

  TEST_CASE("a carry becomes mapped only if an item reaches it") {
    const auto run = [](const Tensor& xs) {
      const auto step = [](const std::array<Tensor, 3>& c, const Tensor& x) {
        return std::array{c[1], x, c[2] + 1};
      };
      return fold(step, std::array{zeros({}), zeros({}), zeros({})}, xs);
    };
    const auto [before_last, last, steps] =
        vmap(run, {.out_axes = {0, 0, unmapped}})(tensor({{1.f, 2.f}, {3.f, 4.f}}));
    expect(before_last, {1, 3});
    expect(last, {2, 4});
    expect(steps, {2});
  }

  TEST_CASE("small filters with a solve, a factor and missing readings are one launch") {
    const Tensor draws = rng::normal(rng::key(1), {37, 20, 2});
    const Tensor zs = where(slice(draws, 2, 0, 1) > 1, not_a_number, draws);
    const Tensor noises = 0.1 + arange(37, f32) / 37;
    eval(zs, noises);
    for (const bool marked : {false, true}) {
      const Tensor all = marked ? vmap(filter_likelihood)(dynamic(noises, 0, "b"), dynamic(zs, 0, "b"))
                                : vmap(filter_likelihood)(noises, zs);
      CHECK_COUNT(dump(all, Stage::plan).find("are independent") != std::string::npos);
      reset_stats();
      eval(all);
      CHECK_COUNT(stats().launches == 1);
      for (const int item : {0, 36})
        expect(all[item], filter_likelihood(noises[item], zs[item]).to_vector<double>(), 1e-5);
    }
    const auto loss = [](const Tensor& noise, const Tensor& readings) {
      return sum(filter_likelihood(noise, readings));
    };
    const Tensor each = vmap(grad(loss))(noises, zs);
    expect(all(isfinite(each)), {1});
    expect(grad([&](const Tensor& n) { return sum(vmap(loss)(n, zs)); })(noises), each.to_vector<double>(),
           1e-4);
  }
}

#include <thread>

#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;
using std::pair;

namespace {

Tensor add(const Tensor& carry, const Tensor& x) { return carry + x; }

pair<Tensor, Tensor> running_sum(const Tensor& carry, const Tensor& x) { return {carry + x, carry + x}; }

}  // namespace

TEST_SUITE("scan") {
  TEST_CASE("it goes along any axis, in either direction") {
    const Tensor xs = tensor({{1, 2, 3}, {4, 5, 6}});
    expect(scan(running_sum, zeros({3}, i32), xs).second, {1, 2, 3, 5, 7, 9});
    expect(scan(running_sum, zeros({2}, i32), xs, {.axis = -1}).second, {1, 3, 6, 4, 9, 15});
    const auto [last, ys] = scan(running_sum, zeros({2}, i32), xs, {.axis = 1, .reverse = true});
    expect(ys, {6, 5, 3, 15, 11, 6});
    expect(last, {6, 15});
    const Tensor cube = reshape(arange(12), {2, 3, 2});
    expect(scan(running_sum, zeros({2, 2}, i64), cube, {.axis = 1}).second,
           {0, 1, 2, 4, 6, 9, 6, 7, 14, 16, 24, 27});
  }

  TEST_CASE("with no steps it gives the carry back, and its body raises nothing") {
    const Tensor zero = tensor({0});
    const auto body = [&](Tensor c, Tensor) { return pair{c + floor_divide(zero, zero), c}; };
    const auto [last, ys] = scan(body, tensor({1, 2, 3}), arange(0));
    expect(last, {1, 2, 3});
    CHECK(ys.shape() == Shape{0, 3});
  }

  TEST_CASE("carries change all at once, and the initial ones not at all") {
    struct State {
      Tensor u, v;
    };
    const State init{tensor({1}), tensor({2})};
    const State last = fold([](const State& s, Tensor) { return State{s.v, s.u}; }, init, arange(3));
    expect(stack({last.u, last.v, init.u, init.v}), {2, 1, 1, 2});
    const Tensor same = tensor({5});
    const auto both =
        fold([](const auto& c, Tensor) { return pair{c.first + 1, c.second}; }, pair{same, same}, arange(2));
    expect(stack({both.first, both.second}), {7, 5});
  }

  TEST_CASE("the carry, the sequences and the outputs are trees, which may be empty") {
    using Named = std::map<std::string, Tensor>;
    const Named xs{{"a", tensor({1, 2})}, {"b", tensor({10, 20})}};
    const auto body = [](std::tuple<> none, Named x) {
      return pair{none, std::vector{x["a"] + x["b"], x["a"], tensor(7)}};
    };
    expect(stack(scan(body, std::tuple(), xs).second), {11, 22, 1, 2, 7, 7});
    const auto silent = [](Tensor c, Tensor x) { return pair{c + x, std::optional<Tensor>()}; };
    const auto [last, nothing] = scan(silent, tensor(0), xs.at("b"));
    expect(last, {30});
    CHECK_FALSE(nothing.has_value());
  }

  TEST_CASE("members that are no tensors pass through") {
    const auto body = [](const pair<Tensor, Dim>& c, const pair<Tensor, int>& x) {
      return pair{pair{c.first + x.first * x.second + c.second, c.second}, c.second * 2};
    };
    const auto [last, y] = scan(body, pair{tensor(0), Dim(100)}, pair{tensor({1, 2}), 3});
    expect(last.first, {209});
    CHECK(last.second == 100);
    CHECK(y == 200);
  }

  TEST_CASE("a body captures data, pending values and sources") {
    const Tensor data = tensor({1.f, 2.f});
    const Tensor pending = data * 10;
    const Tensor source = full({2}, 100);
    const auto body = [&](Tensor c, Tensor) { return pair{c + data + pending + source, data}; };
    const auto [last, ys] = scan(body, zeros({2}), arange(2));
    CHECK_FALSE(pending.is_evaluated());
    expect(last, {222, 244});
    expect(ys, {1, 2, 1, 2});
  }

  TEST_CASE("an inner loop captures the arguments of an outer one") {
    const Tensor weights = tensor({1, 10});
    const auto outer = [&](Tensor total, Tensor row) {
      const auto inner = [&](Tensor c, Tensor x) { return c + sum(x * row * weights) + total; };
      return fold(inner, tensor(std::int64_t{0}), row);
    };
    expect(fold(outer, tensor(std::int64_t{1}), tensor({{1, 2}, {3, 4}})), {7 * 43 + 2 * (3 * 21 + 2)});
  }

  TEST_CASE("one compile serves every marked length") {
    reset_stats();
    for (const int n : {5, 0, 1, 300}) {
      const Tensor xs = dynamic(tensor(std::vector<double>(n, 2)), 0, "steps");
      const auto body = [&](Tensor c, Tensor x) { return c + x * xs.shape(0); };
      expect(fold(body, tensor(0.25), xs), {0.25 + 2.0 * n * n});
    }
    CHECK_COUNT(stats().compiles == 1);
  }

  TEST_CASE("reading one result evaluates the others that are still wanted") {
    const auto [last, ys] = scan(running_sum, zeros({2}, i32), tensor({{1, 2}, {3, 4}}));
    expect(sum(last), {10});
    CHECK(last.is_evaluated());
    CHECK(ys.is_evaluated());
  }

  TEST_CASE("what does not depend on the arguments can be read inside and used outside") {
    const Tensor data = tensor({3});
    Tensor invariant;
    const auto body = [&](Tensor c, Tensor) {
      invariant = data + 1;
      return c + (data * 2).item<int>() + invariant;
    };
    expect(fold(body, tensor({0}), arange(2)), {20});
    expect(invariant, {4});
  }

  TEST_CASE("what does depend on them can be neither") {
    Tensor escaped;
    const auto body = [&](Tensor c, Tensor x) {
      escaped = c + x;
      expect_blame<TraceError>([&] { std::ignore = escaped.item<float>(); }, "item", "body of fold");
      expect_blame<TraceError>([&] { eval(x); }, "eval", "no value yet");
      std::thread([&] { expect_blame<TraceError>([&] { -x; }, "negative", "another thread"); }).join();
      CHECK(dump(escaped).find("add") != std::string::npos);
      return escaped;
    };
    const Tensor xs = ones({3});
    expect(fold(body, ones({}), xs), {4});
    expect_blame<TraceError>([&] { escaped + 1; }, "add", "fold at scan_test.cpp:");
    expect_blame<TraceError>([&] { fold(add, escaped, xs); }, "fold", "outside");
    const auto stale = [&](const Tensor&, const Tensor&) { return escaped; };
    expect_blame<TraceError>([&] { fold(stale, ones({}), xs); }, "fold", "outside");
  }

  TEST_CASE("an exception leaves no body open") {
    const auto fail = [](const Tensor&, const Tensor&) -> Tensor {
      throw std::out_of_range("from the body");
    };
    const auto outer = [&](Tensor c, Tensor x) {
      CHECK_THROWS_AS(fold(fail, c, arange(2)), std::out_of_range);
      return c + x;
    };
    expect(fold(outer, ones({}), ones({3})), {4});
    CHECK_THROWS_AS(fold(fail, ones({}), arange(2)), std::out_of_range);
    CHECK_FALSE(detail::is_tracing());
  }

  TEST_CASE("a carry that changes is named") {
    using Carry = pair<int, std::map<std::string, std::vector<Tensor>>>;
    const Carry init{1, {{"p", {ones({2}), ones({2}, f32)}}}};
    Carry next = init;
    const auto body = [&](const Carry&, const Tensor&) { return next; };
    const Tensor xs = arange(3);
    std::vector<Tensor>& list = next.second["p"];

    list[1] = ones({4});
    const std::string enters = "carry.1[\"p\"][1] enters as f32[2] but leaves as ";
    expect_blame<ShapeError>([&] { fold(body, init, xs); }, "fold", enters + "f32[4]");
    list[1] = ones({2}, f64);
    expect_blame<TypeError>([&] { fold(body, init, xs); }, "fold", enters + "f64[2]");
    list[1] = Tensor();
    expect_blame<ValueError>([&] { fold(body, init, xs); }, "fold", "carry.1[\"p\"][1] is an empty");
    list.pop_back();
    expect_blame<TypeError>([&] { fold(body, init, xs); }, "fold", "carry.1[\"p\"] enters as a list of 2");
    next = {2, init.second};
    expect_blame<TypeError>([&] { fold(body, init, xs); }, "fold", "carry.0 changes");
    const auto count = [](Dim n, const Tensor&) { return n + 1; };
    expect_blame<TypeError>([&] { fold(count, Dim(0), xs); }, "fold", "carry changes");
  }

  TEST_CASE("sequences that do not fit are named") {
    const Tensor c = ones({});
    const auto keep = [](Tensor carry, const std::vector<Tensor>&) { return pair{carry, carry}; };
    const std::vector<Tensor> none;
    const std::vector uneven{ones({3}), ones({4, 2})};
    const std::vector matrix{ones({4, 2})};
    expect_blame<ShapeError>([&] { scan(keep, c, uneven); }, "scan", "xs[0] has 3 steps but xs[1]");
    expect_blame<ShapeError>([&] { scan(keep, c, uneven, {.axis = 1}); }, "scan", "xs[0] is f32[3]");
    expect_blame<ShapeError>([&] { scan(keep, c, matrix, {.axis = 1}); }, "scan", "y is f32[]");
    expect_blame<ValueError>([&] { scan(keep, c, none); }, "scan", "no tensor");
  }

  TEST_CASE("a fault in a step names the op's line") {
    const int line = __LINE__ + 1;
    const auto body = [](Tensor c, Tensor x) { return floor_divide(c, x); };
    const std::string place = "scan_test.cpp:" + std::to_string(line);
    const Tensor result = fold(body, tensor(8), tensor({2, 0}));
    CHECK_THROWS_WITH_AS(eval(result), doctest::Contains(place.c_str()), ValueError);
  }
}

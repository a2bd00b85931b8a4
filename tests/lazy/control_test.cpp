#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;
using std::pair;

TEST_SUITE("while_loop") {
  TEST_CASE("each function is called once, however many steps run") {
    int tests = 0;
    int steps = 0;
    const auto below_100 = [&](const Tensor& x) {
      ++tests;
      return x < 100;
    };
    const auto triple = [&](const Tensor& x) {
      ++steps;
      return x * 3;
    };
    expect(while_loop(below_100, triple, tensor(1)), {243});
    CHECK(tests == 1);
    CHECK(steps == 1);
  }

  TEST_CASE("a loop that does not run gives its carry back and raises nothing") {
    const Tensor zero = tensor({0});
    const auto body = [&](Tensor x) { return x + floor_divide(zero, zero) + dynamic_slice(zero, 0, 5, 1); };
    expect(while_loop([](Tensor x) { return any(x < 0); }, body, tensor({1, 2, 3})), {1, 2, 3});
  }

  TEST_CASE("the carry is a tree that changes all at once, and the initial one not at all") {
    struct Euclid {
      std::map<std::string, Tensor> numbers;
      std::vector<Tensor> counts;
      int stride;
    };
    const Euclid init{{{"a", tensor(1071)}, {"b", tensor(462)}}, {tensor(0)}, 10};
    const auto step = [](Euclid s) {
      const Tensor b = s.numbers["b"];
      return Euclid{{{"a", b}, {"b", remainder(s.numbers["a"], b)}}, {s.counts[0] + s.stride}, s.stride};
    };
    const Euclid last = while_loop([](Euclid s) { return s.numbers["b"] != 0; }, step, init);
    expect(stack({last.numbers.at("a"), last.numbers.at("b"), last.counts[0], init.numbers.at("a")}),
           {21, 0, 30, 1071});
  }

  TEST_CASE("the test captures values, and may hold loops, branches and jitted calls") {
    const Tensor weights = tensor({1, 2, 3});
    const Tensor limit = sum(weights).to(i32) * 10;
    const auto twice = jit([](Tensor x) { return x * 2; });
    const auto keep_going = [&](Tensor x) {
      const Tensor total = fold([&](Tensor c, Tensor w) { return c + w * x; }, tensor(0), weights);
      return cond(x < 3, [&] { return total < limit; }, [&] { return twice(total) < limit; });
    };
    expect(while_loop(keep_going, [](Tensor x) { return x + 1; }, tensor(0)), {5});
  }

  TEST_CASE("a test may be the carry itself, a captured value or a tensor of one element") {
    using State = pair<Tensor, Tensor>;
    const auto count = [](const State& s) { return State{s.second < 3, s.second + 1}; };
    expect(while_loop([](const State& s) { return s.first; }, count, State{tensor(true), tensor(0)}).second,
           {4});
    Tensor never = tensor({false});
    expect(while_loop([&](const Tensor&) { return never; }, [](Tensor x) { return x + 1; }, tensor(7)), {7});
    expect(while_loop([](Tensor x) { return x < 9; }, [](Tensor x) { return x + 1; }, tensor({{7}})), {9});
  }

  TEST_CASE("one compile serves every marked size and every number of steps") {
    reset_stats();
    for (const int n : {1, 0, 5, 300}) {
      const Tensor x = dynamic(tensor(std::vector<double>(n, 1)), 0, "n");
      const Tensor last =
          while_loop([](Tensor v) { return any(v < v.shape(0)); }, [](Tensor v) { return v + 0.5; }, x);
      expect(last, std::vector<double>(n, n));
    }
    CHECK_COUNT(stats().compiles == 1);
  }

  TEST_CASE("under jit it is traced once for every size") {
    reset_stats();
    const auto halvings = jit([](Tensor x, Scalar limit) {
      const auto is_large = [&](const auto& s) { return sum(s.first) / x.shape(0) > limit; };
      return while_loop(
                 is_large, [](const auto& s) { return pair{s.first / 2, s.second + 1}; }, pair{x, tensor(0)})
          .second;
    });
    expect(halvings(dynamic(tensor({16.f}), 0, "n"), 1.f), {4});
    expect(halvings(dynamic(tensor({1.f, 2.f, 189.f}), 0, "n"), 2.f), {5});
    CHECK(stats().traces == 1);
  }

  TEST_CASE("loops nest in any order, and an inner one captures the arguments of an outer one") {
    const auto power_above = [](const Tensor& limit) {
      return while_loop([&](Tensor p) { return p <= limit; }, [](Tensor p) { return p * 2; }, tensor(1));
    };
    const auto step = [&](Tensor total, Tensor x) {
      return pair{total + power_above(x), power_above(total)};
    };
    const auto [total, ys] = scan(step, tensor(0), tensor({5, 0, 100}));
    expect(total, {137});
    expect(ys, {1, 16, 16});
    expect(
        while_loop([](Tensor x) { return x < 50; }, [&](Tensor x) { return x + power_above(x); }, tensor(0)),
        {63});
    const auto add_all = [](Tensor x) {
      return fold([&](Tensor c, Tensor k) { return c + k * x; }, x, tensor({1, 2}));
    };
    expect(while_loop([](Tensor x) { return x < 50; }, add_all, tensor(1)), {64});
  }

  TEST_CASE("it fills a large table one row at a time") {
    using State = pair<Tensor, Tensor>;
    const Tensor start = update_slice(zeros({40, 30}), 0, 0, ones({1, 30}));
    const auto next_row = [](const State& s) {
      const auto& [table, t] = s;
      const Tensor above = dynamic_slice(table, 0, t, 1);
      return State{update_slice(table, 0, t + 1, above + pad(slice(above, 1, 0, -1), 1, 1, 0)), t + 1};
    };
    const auto [table, t] =
        while_loop([](const State& s) { return max(s.first) < 16; }, next_row, State{start, tensor(0)});
    expect(t, {4});
    expect(table[{Range{0, 6}, 2}], {1, 2, 4, 7, 11, 0});
    expect(sum(start), {30});
  }

  TEST_CASE("a fault names the line of its op, in the body and in the test") {
    const int line = __LINE__ + 1;
    const auto divides = [](Tensor x) { return floor_divide(6, x) > 0; };
    const auto fall = [](Tensor x) { return x - floor_divide(x, x); };
    const auto place = [](int at) {
      return doctest::Contains(("control_test.cpp:" + std::to_string(at)).c_str());
    };
    for (const int start : {0, 3})
      CHECK_THROWS_WITH_AS(eval(while_loop(divides, fall, tensor(start))), place(line), ValueError);
    const Tensor past_zero = while_loop([](Tensor x) { return x > -5; }, fall, tensor(3));
    CHECK_THROWS_WITH_AS(eval(past_zero), place(line + 1), ValueError);
  }

  TEST_CASE("misuse names the leaf and the line") {
    using List = std::vector<Tensor>;
    const List init{ones({}), ones({2})};
    List next;
    Tensor verdict = tensor(false);
    const auto test = [&](const List&) { return verdict; };
    const auto body = [&](const List&) { return next; };
    const std::string op = "while_loop";

    next = {ones({}), ones({3})};
    expect_blame<ShapeError>([&] { while_loop(test, body, init); }, op,
                             "carry[1] enters as f32[2] but leaves as f32[3]");
    next = {ones({}, i32), ones({2})};
    expect_blame<TypeError>([&] { while_loop(test, body, init); }, op,
                            "carry[0] enters as f32[] but leaves as i32[]");
    next = {ones({})};
    expect_blame<TypeError>([&] { while_loop(test, body, init); }, op, "carry enters as a list of 2");
    expect_blame<ValueError>([&] { while_loop(test, body, List(1)); }, op, "carry[0] is an empty");
    next = init;
    verdict = ones({});
    expect_blame<TypeError>([&] { while_loop(test, body, init); }, op, "keep_going must be a single bool");
    verdict = ones({2}, bool_);
    expect_blame<ShapeError>([&] { while_loop(test, body, init); }, op, "but is bool[2]");
    verdict = Tensor();
    expect_blame<ValueError>([&] { while_loop(test, body, init); }, op, "keep_going is an empty");
    CHECK_FALSE(detail::is_tracing());
  }

  TEST_CASE("a value of the test or the body can be neither read there nor used elsewhere") {
    Tensor escaped;
    const auto leak = [&](Tensor x) {
      escaped = x + 1;
      expect_blame<TraceError>([&] { std::ignore = x.item<float>(); }, "item", "body of while_loop");
      return x < 0;
    };
    const auto same = [](Tensor x) { return x; };
    const auto stale = [&](const Tensor&) { return escaped; };
    Tensor one = ones({});
    expect_blame<TraceError>([&] { while_loop(leak, stale, one); }, "while_loop", "carry depends on");
    expect_blame<TraceError>([&] { while_loop(leak, same, escaped); }, "while_loop", "carry depends on");
    expect_blame<TraceError>([&] { escaped + 1; }, "add", "while_loop at control_test.cpp:");
    expect_blame<TraceError>([&] { cond(one > 0, [&] { return one; }, [&] { return escaped; }); }, "cond",
                             "result");
  }
}

TEST_SUITE("cond") {
  TEST_CASE("each branch is called once, and the predicate chooses between them") {
    const Tensor x = tensor({1, 2});
    const Tensor y = tensor({10, 20});
    for (const bool choice : {true, false}) {
      int calls = 0;
      const auto branch = [&](const Tensor& own) {
        return [&] {
          ++calls;
          return pair{own * 2, std::vector{own, x}};
        };
      };
      const auto [doubled, kept] = cond(tensor(choice), branch(x), branch(y));
      CHECK(calls == 2);
      const double unit = choice ? 1 : 10;
      expect(stack({doubled, kept[0], kept[1]}), {2 * unit, 4 * unit, unit, 2 * unit, 1, 2});
    }
  }

  TEST_CASE("a branch may give a constant, the predicate or nothing") {
    Tensor is_large = tensor({3}) > 2;
    expect(cond(is_large, [] { return tensor(1.5); }, [] { return tensor(2.5); }), {1.5});
    expect(cond(is_large, [&] { return is_large; }, [&] { return ~is_large; }), {1});
    const auto plain = [] { return pair{Dim(3), 4}; };
    CHECK(cond(is_large, plain, plain).second == 4);
  }

  TEST_CASE("the branch that is not taken raises nothing, also where a loop does not change it") {
    const Tensor numbers = tensor({6, 0});
    const auto risky = [&] { return floor_divide(numbers[0], numbers[1]) + numbers[numbers[0]]; };
    const auto safe = [&] { return numbers[0]; };
    expect(cond(numbers[1] != 0, risky, safe), {6});
    expect(cond(numbers[1] == 0, safe, risky), {6});
    const auto step = [&](Tensor total, Tensor x) { return total + cond(x > 5, risky, safe); };
    expect(fold(step, tensor(0), arange(5)), {30});
    CHECK_THROWS_AS(eval(fold(step, tensor(0), arange(7))), Error);
  }

  TEST_CASE("what a branch records stays inside it") {
    const Tensor x = tensor({1.f, 2.f});
    const std::string text = dump(cond(sum(x) > 0, [&] { return exp(x); }, [&] { return sin(x); }));
    CHECK(text.find("= cond") < text.find("= exp"));
    CHECK(text.find("= exp") < text.find("} else {"));
    CHECK(text.find("} else {") < text.find("= sin"));
  }

  TEST_CASE("branches nest, and hold loops") {
    const auto classify = [](Tensor none, Tensor x) {
      const auto triangle = [&] {
        return fold([&](Tensor c, Tensor k) { return c + k * x; }, x, arange(4, i32));
      };
      const auto digits = [&] {
        return while_loop([&](Tensor p) { return p < x; }, [](Tensor p) { return p * 10; }, tensor(1));
      };
      return pair{none, cond(x < 0, [&] { return -x; }, [&] { return cond(x < 10, triangle, digits); })};
    };
    expect(scan(classify, zeros({}), tensor({-3, 2, 450, 0})).second, {3, 14, 1000, 0});
  }

  TEST_CASE("one compile serves both branches at every marked size") {
    reset_stats();
    for (const int n : {1, 0, 4, 301}) {
      const Tensor x = dynamic(tensor(std::vector<int>(n, 1)), 0, "n");
      const Tensor chosen =
          cond(remainder(sum(x), 2) == 0, [&] { return x * 5; }, [&] { return x - x.shape(0); });
      expect(chosen, std::vector<double>(n, n % 2 == 0 ? 5 : 1 - n));
    }
    CHECK_COUNT(stats().compiles == 1);
  }

  TEST_CASE("branches that differ, and a predicate that is no single bool, are named") {
    using Result = pair<int, std::map<std::string, Tensor>>;
    Result first{1, {{"p", ones({2}, f32)}}};
    Result second;
    const auto yes = [&] { return first; };
    const auto no = [&] { return second; };
    Tensor p = tensor(true);
    const std::string leaves = "result.1[\"p\"] leaves the first branch as f32[2] but the second as ";

    second = {1, {{"p", ones({2, 1})}}};
    expect_blame<ShapeError>([&] { cond(p, yes, no); }, "cond", leaves + "f32[2,1]");
    second = {1, {{"p", ones({2}, f64)}}};
    expect_blame<TypeError>([&] { cond(p, yes, no); }, "cond", leaves + "f64[2]");
    second = {1, {{"q", ones({2})}}};
    expect_blame<TypeError>([&] { cond(p, yes, no); }, "cond", "the key \"q\"");
    second = {1, {{"p", Tensor()}}};
    expect_blame<ValueError>([&] { cond(p, no, yes); }, "cond", "result.1[\"p\"] is an empty");
    second = {2, first.second};
    expect_blame<TypeError>([&] { cond(p, yes, no); }, "cond", "result.0 differs between the branches");
    expect_blame<TypeError>([&] { cond(p, yes, [&] { return p; }); }, "cond", "the second as a Tensor");
    expect_blame<TypeError>([&] { cond(tensor(1), yes, yes); }, "cond", "single bool, but is i32[]");
    expect_blame<ShapeError>([&] { cond(ones({0}, bool_), yes, yes); }, "cond",
                             "single bool, but is bool[0]");
    CHECK_FALSE(detail::is_tracing());
  }
}

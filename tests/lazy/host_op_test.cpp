#include <complex>
#include <iostream>
#include <numeric>
#include <sstream>

#include "check.h"
#include "tests/lazy/blame.h"
#include "tests/lazy/io/scratch_file.h"

using namespace weft;

namespace {

using TensorList = std::vector<Tensor>;

TensorTypes like_first(const TensorTypes& inputs) { return {inputs[0]}; }

// An op that applies `change` to each f32.
HostOp each_element(const std::string& name, std::function<float(float)> change, HostOpRules rules = {}) {
  const auto function = [change = std::move(change)](HostInputs in, HostOutputs out) {
    std::ranges::transform(in[0].elements<float>(), out[0].elements<float>().begin(), change);
  };
  return {name, like_first, function, std::move(rules)};
}

HostOp host_cube() {
  const auto gradient = [](const TensorList& cotangents, const TensorList&, const TensorList& inputs) {
    return TensorList{3 * square(inputs[0]) * cotangents[0]};
  };
  return each_element("cube", [](float x) { return x * x * x; }, {.gradient = gradient});
}

struct Negative {
  float value;
};

HostOp host_root() {
  return each_element("root", [](float x) { return x < 0 ? throw Negative{x} : std::sqrt(x); });
}

Program program_of(const std::function<Tensor(const Tensor&)>& f) {
  const auto named = [&](const Program::Named& in) { return Program::Named{{"y", f(in.at("x"))}}; };
  return Program::trace(named, {{"x", dynamic(tensor({1.f, 2.f}), 0, "n")}});
}

// Takes over std::cout.
class Printed {
 public:
  Printed() = default;
  ~Printed() { std::cout.rdbuf(screen_); }
  Printed(const Printed&) = delete;
  Printed& operator=(const Printed&) = delete;

  // Checks the lines since the last check, with a | after each.
  void expect_lines(const std::string& want, SourceLine caller = SourceLine::current()) {
    std::string got = buffer_.str();
    buffer_.str("");
    std::ranges::replace(got, '\n', '|');
    std::cout.rdbuf(screen_);
    CHECK_MESSAGE(got == want, "at line ", caller.line);
    std::cout.rdbuf(&buffer_);
  }

 private:
  std::stringbuf buffer_;
  std::streambuf* screen_ = std::cout.rdbuf(&buffer_);
};

Tensor noisy_product(const Tensor& start, const Tensor& xs, bool checkpoints = false) {
  const auto step = [](const Tensor& c, const Tensor& x) {
    debug_print("{}", c);
    return c * c * x;
  };
  return fold(step, start, xs, {.checkpoint = checkpoints});
}

}  // namespace

TEST_SUITE("users' ops") {
  TEST_CASE("an op runs eagerly, under jit and in loops, at any size") {
    const HostOp summary(
        "summary", [](const TensorTypes& in) { return TensorTypes{{f32, {in[0].shape[0] + 1}}, {i64, {}}}; },
        [](HostInputs in, HostOutputs out) {
          const auto x = in[0].elements<float>();
          std::partial_sum(x.begin(), x.end(), out[0].elements<float>().begin() + 1);
          out[1].elements<std::int64_t>()[0] = in[0].shape()[0];
        });
    const auto both = jit([&](const Tensor& x) {
      const TensorList out = summary.apply({flip(x) * 2});
      return out[0] + out[1];
    });
    expect(summary.apply({tensor({1.f, 2.f})})[0], {0, 1, 3});
    expect(both(dynamic(tensor({1.f, 2.f}), 0, "n")), {2, 6, 8});
    reset_stats();
    expect(both(tensor({1.f, 2.f, 3.f})), {3, 9, 13, 15});
    expect(both(tensor(std::vector<float>())), {0});
    CHECK(stats().traces == 0);

    const HostOp cube = host_cube();
    const Tensor looped =
        fold([&](const Tensor& c, const Tensor& x) { return cube(c) + x; }, tensor(1.f), ones({3}));
    if (default_device() != Device::reference()) {
      const std::string plan = dump(looped, Stage::plan);
      CHECK(plan.find("host \"cube\"(") != std::string::npos);
      CHECK(plan.find("runs on the host") != std::string::npos);
    }
    expect(looped, {730});
    expect(cube(linspace(0, 2, 3)) * ones({}, f64), {0, 1, 8});
  }

  TEST_CASE("it takes and gives complex tensors, and runs in a combine") {
    using Complex = std::complex<float>;
    const HostOp turn("turn", like_first, [](HostInputs in, HostOutputs out) {
      std::ranges::transform(in[0].elements<Complex>(), out[0].elements<Complex>().begin(),
                             [](Complex z) { return z * Complex(0, 1); });
    });
    const auto thrice = [&](const Tensor& z) {
      return fold([&](const Tensor& c, const Tensor&) { return turn(c); }, z, arange(3));
    };
    const Tensor turned = vmap(thrice)(make_complex(tensor({1.f, 2.f}), tensor({3.f, 4.f})));
    expect(concatenate({real(turned), imag(turned)}), {3, 4, -1, -2});
    const HostOp same = each_element("same", [](float x) { return x; });
    expect(
        associative_scan([&](const Tensor& a, const Tensor& b) { return same(a + b); }, ones({5000}))[4999],
        {5000});
  }

  TEST_CASE("it turns real tensors into complex ones and back, in a loop and in a text") {
    using Complex = std::complex<float>;
    const auto giving = [](DType dtype) {
      return [=](const TensorTypes& inputs) { return TensorTypes{{dtype, inputs[0].shape}}; };
    };
    const HostOp lift("lift", giving(c64), [](HostInputs in, HostOutputs out) {
      std::ranges::transform(in[0].elements<float>(), out[0].elements<Complex>().begin(),
                             [](float x) { return Complex(x, 1); });
    });
    const HostOp power("power", giving(f32), [](HostInputs in, HostOutputs out) {
      std::ranges::transform(in[0].elements<Complex>(), out[0].elements<float>().begin(),
                             [](Complex z) { return std::norm(z); });
    });
    const auto f = [&](const Tensor& x) {
      return lift(fold([&](const Tensor& c, const Tensor&) { return power(lift(c) * 2); }, x, arange(2)));
    };
    const Tensor x = tensor({0.f, 1.f, 2.f});
    const Program read = Program::parse(program_of(f).text(), {lift, power});
    for (const Tensor& z : {f(x), jit(f)(x), read({{"x", x}}).at("y")})
      expect(bitcast(z, f32), {68, 1, 260, 1, 1604, 1});
  }

  TEST_CASE("its rule serves every derivative, and its outputs are not computed twice") {
    const HostOp cube = host_cube();
    const auto f = [&](const Tensor& x) { return cube(x); };
    expect(stack({grad(f)(tensor(2.f)), grad(grad(f))(tensor(2.f)), jvp(f, tensor(2.f), tensor(3.f)).second}),
           {12, 12, 36});
    expect(vmap(grad(f))(tensor({1.f, 2.f})), {3, 12});

    int calls = 0;
    std::optional<HostOp> twice;
    const auto own_transpose = [&](const TensorList& cotangents, const TensorList&, const TensorList&) {
      return twice->apply(cotangents);
    };
    twice = each_element("twice", [&](float x) { return ++calls, 2 * x; }, {.gradient = own_transpose});
    const auto step = [&](const Tensor& c, const Tensor&) { return square((*twice)(c)); };
    expect(grad([&](const Tensor& x) { return fold(step, x, arange(2)); })(tensor(1.f)), {256});
    CHECK(calls == 4);

    const HostOp root = host_root();
    expect_blame<ValueError>([&] { grad([&](const Tensor& x) { return root(x); })(tensor(1.f)); }, "HostOp",
                             "\"root\" has no");
    expect(grad([&](const Tensor& x) { return x * root(stop_gradient(x)); })(tensor(9.f)), {3});
  }

  TEST_CASE("vmap calls it for each busy item, or calls its rule") {
    int calls = 0;
    const auto add = [&](HostInputs in, HostOutputs out) {
      out[0].elements<float>()[0] = in[0].elements<float>()[0] + in[1].elements<float>()[0];
    };
    const auto add_all = [&](HostInputs in, HostOutputs out) {
      ++calls;
      for (std::int64_t i = 0; i < out[0].shape()[0]; ++i)
        add(std::array{in[0].item(i), in[1].item(i)}, std::array{out[0].item(i)});
    };
    for (const HostOp& op :
         {HostOp("add", like_first, add), HostOp("add", like_first, add, {.vmap = add_all})}) {
      const auto row = [&](const Tensor& a) {
        return vmap([&](const Tensor& b) { return op(a, b); })(tensor({1.f, 2.f, 3.f}));
      };
      expect(vmap(row)(tensor({10.f, 20.f})), {11, 12, 13, 21, 22, 23});
      expect(vmap(row)(zeros({0})), {});
    }
    CHECK(calls == 2);
    const HostOp root = host_root();
    const auto guarded = [&](const Tensor& x) {
      return cond(x >= 0, [&] { return root(x); }, [&] { return x; });
    };
    expect(vmap(guarded)(tensor({4.f, -1.f, 9.f})), {2, -1, 3});
  }

  TEST_CASE("what it throws reaches whoever reads its result, and nobody else") {
    const HostOp root = host_root();
    const auto descend = jit([&](const Tensor& x) {
      return fold([&](const Tensor& c, const Tensor&) { return root(c) - 3; }, x, arange(2));
    });
    float thrown = 0;
    try {
      eval(descend(tensor(4.f)));
    } catch (const Negative& error) {
      thrown = error.value;
    }
    CHECK(thrown == -1);
    const HostOp greedy = each_element("greedy", [](float) -> float { throw std::bad_array_new_length(); });
    CHECK_THROWS_AS(eval(greedy(ones({1}))), std::bad_array_new_length);
    expect(descend(tensor(49.f)), {-1});
    expect(fold([&](const Tensor& c, const Tensor&) { return c + root(-ones({100})); }, zeros({100}),
                arange(0))[0],
           {0});
    Tensor chain = root(tensor(-1.f));
    for (int i = 0; i < 5000; ++i) chain = -chain;  // It evaluates by itself on the way.
    CHECK_THROWS_AS(eval(chain), Negative);
  }

  TEST_CASE("ops of one name stay apart, and no cache keeps a function") {
    auto state = std::make_shared<float>(3);
    const std::weak_ptr<float> watched = state;
    HostOp op = each_element("scale", [state = std::move(state)](float x) { return x * *state; });
    const HostOp other = each_element("scale", [](float x) { return x * 5; });
    const auto call = jit([&](const Tensor& x) { return op(x); });
    const Tensor x = tensor({1.f, 2.f});
    expect(op(x) + other(x), {8, 16});
    expect(call(x), {3, 6});
    const Tensor pending = call(x);
    op = other;
    CHECK(!watched.expired());
    expect(pending, {3, 6});
    CHECK(watched.expired());
    reset_stats();
    expect(call(x), {5, 10});
    CHECK(stats().compiles == 0);
  }

  TEST_CASE("a file holds its name, and loading takes the op") {
    const ScratchFile scratch("cubes.weft");
    const HostOp cube = host_cube();
    program_of([&](const Tensor& x) {
      return vmap([&](const Tensor& v) { return cube(v); })(x);
    }).save(scratch.file);
    const Program read = Program::load(scratch.file, {host_root(), host_cube()});
    const auto total = [&](const Tensor& x) { return sum(read({{"x", x}}).at("y")); };
    const auto [value, slope] = value_and_grad(total)(tensor({1.f, 2.f, 3.f}));
    expect(value, {36});
    expect(slope, {3, 12, 27});
    CHECK(read.text() == contents(scratch.file));
    CHECK_THROWS_WITH_AS(Program::load(scratch.file), doctest::Contains("the op \"cube\""), FormatError);
    CHECK_THROWS_AS(Program::load(scratch.file, {cube, host_cube()}), ValueError);
    const HostOp longer(
        "cube", [](const TensorTypes&) { return TensorTypes{{f32, {9}}}; }, [](HostInputs, HostOutputs) {});
    CHECK_THROWS_AS(eval(Program::load(scratch.file, {longer})({{"x", ones({2})}})), TypeError);

    const Program namesakes =
        program_of([&](const Tensor& x) { return cube(x) + each_element("cube", std::negate())(x); });
    expect(namesakes({{"x", tensor({2.f})}}).at("y"), {6});
    expect_blame<ValueError>([&] { namesakes.save(scratch.file); }, "Program::save",
                             "two ops that are named \"cube\"");
    const Program forged = Program::parse(
        "weft 2\nprogram() -> (y: f32[]) {\n f = full 1 : u64[]\n b = full true : bool[]\n"
        " y = host_call f, b \"cube\" : f32[]\n return y\n}\n");
    CHECK_THROWS_WITH_AS(eval(forged({})), doctest::Contains("no function"), ValueError);
  }

  TEST_CASE("misuse is refused") {
    const auto nothing = [](HostInputs, HostOutputs) {};
    const auto giving = [&](const TensorTypes& types) {
      return HostOp("op", [=](const TensorTypes&) { return types; }, nothing);
    };
    const Tensor x = ones({2});
    expect_blame<ValueError>([&] { HostOp("op", like_first, nullptr); }, "HostOp",
                             "needs a type rule and a function");
    expect_blame<ValueError>([&] { giving({})(x); }, "HostOp", "gives no output");
    expect_blame<ValueError>([&] { giving({{}, {}})(x); }, "HostOp", "has 2 outputs");
    expect_blame<ShapeError>([&] { giving({{f32, {-1}}})(x); }, "HostOp", "negative");
    expect_blame<ValueError>([&] { giving({{}})(Tensor()); }, "HostOp", "empty");
    CHECK_THROWS_WITH_AS(eval(host_cube()(ones({2}, f64))), doctest::Contains("holds f64, not f32"),
                         TypeError);
  }
}

TEST_SUITE("debug_print") {
  TEST_CASE_FIXTURE(Printed, "it prints once for each step, in order, whether or not anything is read") {
    const Tensor xs = tensor({2, 3, 4});
    debug_print("before {} {}", 1.5, xs.shape(0));
    const Tensor product = noisy_product(tensor(1), xs);
    debug_print("after");
    expect_lines("before 1.5 3|1|2|12|after|");
    expect(product, {576});
    const auto only_prints = [](std::tuple<> none, const Tensor& x) {
      debug_print("again");
      debug_print("again");
      cond(x > 2, [&] { debug_print("large {}", x); }, [] { debug_print("small"); });
      return none;
    };
    fold(only_prints, std::tuple(), tensor({2, 3}));
    expect_lines("again|again|small|again|again|large 3|");
    const auto constant = [](const Tensor& c, const Tensor&) { return debug_print("step"), c; };
    fold(constant, xs, arange(2));
    expect_lines("step|step|");
    noisy_product(make_complex(1, 2), ones({1}));
    expect_lines("(1+2j)|");
    // Its f64 twin is computed later, in silence.
    const Tensor weak = noisy_product(full({}, 0.1), ones({1}));
    expect(weak * ones({}, f64), {0.1 * 0.1});
    expect_lines("0.1|");
  }

  TEST_CASE_FIXTURE(Printed, "it prints a complex value whole") {
    const Tensor z = make_complex(tensor({1.f, 3.f}), tensor({2.f, 4.f}));
    const auto show = [](const Tensor& v) { return debug_print("{}", v), v; };
    jit(show)(z);
    expect_lines("[1.+2.j 3.+4.j]|");
    vmap(show)(z);
    expect_lines("(1+2j)|(3+4j)|");
    fold([&](const Tensor& c, const Tensor& v) { return show(c + v); }, zeros({}, c64), z);
    expect_lines("(1+2j)|(4+6j)|");
  }

  TEST_CASE_FIXTURE(Printed, "it prints in both parts of a while_loop") {
    const auto test = [](const Tensor& i) { return debug_print("test {}", i), i < 2; };
    const auto step = [](const Tensor& i) { return debug_print("step {}", i), i + 1; };
    while_loop(test, step, tensor(0));
    expect_lines("test 0|step 0|test 1|step 1|test 2|");
    while_loop(test, step, tensor(0), {.max_steps = 1'000'000'000'000});
    expect_lines("test 0|step 0|test 1|step 1|test 2|");
  }

  TEST_CASE_FIXTURE(Printed, "a jitted function prints on every call") {
    for (const Captures captures : {Captures::live, Captures::frozen}) {
      const auto f = jit(
          [](const Tensor& xs) {
            debug_print("{} of {}", xs, xs.shape(0));
            noisy_product(tensor(1), xs);
            return xs + 1;
          },
          captures);
      f(f(tensor({1, 2})));
      expect(f(tensor({5})), {6});
      expect_lines("[1 2] of 2|1|1|[2 3] of 2|1|2|[5] of 1|1|");
    }
    int call = 0;
    const auto changing = jit([&](const Tensor& x) {
      debug_print("call " + std::to_string(call));
      if (call != 2) debug_print("{}", x);
      return call == 1 ? x : x * 2;
    });
    for (; call < 4; ++call) changing(tensor(7));
    expect_lines("call 0|7|call 1|7|call 2|call 3|7|");
  }

  TEST_CASE_FIXTURE(Printed, "what a gradient runs again is silent, but a rule is not") {
    const Tensor xs = tensor({2.f, 3.f});
    for (const bool checkpoints : {false, true}) {
      const auto f = [&](const Tensor& x) { return noisy_product(x, xs, checkpoints); };
      const auto in_branch = [&](const Tensor& x) {
        return cond(x > 0, [&] { return f(x); }, [&] { return x; });
      };
      expect(grad(f)(tensor(1.f)), {48});
      expect(jit(grad(grad(checkpoint(f))))(tensor(1.f)), {144});
      expect(jvp(grad(in_branch), tensor(1.f), tensor(1.f)).second, {144});
      expect_lines("1.0|2.0|1.0|2.0|1.0|2.0|");
    }
    const auto watched = custom_gradient([](const Tensor& x) { return x; },
                                         [](const Tensor& cotangent, const Tensor&, const Tensor& x) {
                                           debug_print("back at {}", x);
                                           return cotangent;
                                         });
    const auto f = [&](const Tensor& start) {
      return fold([&](const Tensor& c, const Tensor& x) { return watched(c) * x; }, start, xs);
    };
    expect(f(tensor(1.f)), {6});
    expect(grad(f)(tensor(1.f)), {6});
    expect_lines("back at 2.0|back at 1.0|");
  }

  TEST_CASE_FIXTURE(Printed, "under vmap it prints each item that gets there") {
    const auto count_down = [](const Tensor& start) {
      debug_print("shared");
      cond(start > 1, [&] { debug_print("from {}", start); }, [] {});
      return while_loop([](const Tensor& i) { return i > 0; },
                        [](const Tensor& i) { return debug_print("{}", i), i - 1; }, start);
    };
    vmap(count_down)(tensor({1, 0, 3}));
    expect_lines("shared|from 3|1|3|2|1|");
  }

  TEST_CASE_FIXTURE(Printed, "its format stays text, also in a program") {
    const std::string format = "%s%n {0} \"}\\\t// \xc3\xa9\n{{}}";
    const Program program = program_of([&](const Tensor& x) { return debug_print(format, x), x; });
    expect_lines("");
    Program::parse(program.text())({{"x", tensor({1.f})}});
    expect_lines("%s%n {0} \"}\\\t// \xc3\xa9|{[1.]}|");
  }

  TEST_CASE("misuse is refused") {
    const Tensor x = ones({2});
    const auto combine = [](const Tensor& a, const Tensor& b) { return debug_print("{}", a), a + b; };
    expect_blame<ValueError>([&] { debug_print("{} {}", x); }, "debug_print",
                             "is 2, but that of the values is 1");
    expect_blame<ValueError>([&] { debug_print("{}", Tensor()); }, "debug_print", "empty");
    expect_blame<ValueError>([&] { associative_scan(combine, x); }, "associative_scan", "cannot print");
  }
}

#include "tests/importer/models.h"

namespace {

using namespace weft;

bool has_op(const Program& program, const std::string& op) {
  return program.text().find(" = " + op + ' ') != std::string::npos;
}

TEST_CASE("an If on data becomes a cond") {
  const Program program = import_model(R"(g (bool[1] which, float[n] x) => (float y) {
    y = If <then_branch = yes () => (float a) { a = Neg(x) }, else_branch = no () => (float b) { b = Add(x, x) }> (which)
  })");
  CHECK(has_op(program, "cond"));
  expect(program({{"which", tensor({true})}, {"x", ones({2})}}).at("y"), {-1, -1});
  expect(program({{"which", tensor({false})}, {"x", ones({1})}}).at("y"), {2});
}

TEST_CASE("an If on sizes is a guard, and one whose branches differ in shape is specialised") {
  const std::string choice = R"(y = If <then_branch = yes () => (float a) { a = Squeeze(x) },
                                        else_branch = no () => (float b) { b = Concat <axis = 0> (x, x) }> (which) })";
  const Program on_size = import_model(
      "g (float[n] x) => (float y) <int64 one = {1}> { n = Size(x) which = Equal(n, one) " + choice);
  CHECK(!has_op(on_size, "cond"));
  CHECK(on_size({{"x", ones({3})}}).at("y").shape() == Shape{6});
  CHECK(on_size({{"x", ones({1})}}).at("y").shape().empty());

  const Program on_data = import_model("g (bool which, float[1] x) => (float y) { " + choice);
  CHECK(on_data({{"which", tensor(true)}, {"x", ones({1})}}).at("y").shape().empty());
  CHECK(on_data({{"which", tensor(false)}, {"x", ones({1})}}).at("y").shape() == Shape{2});
}

TEST_CASE("a Scan takes its axes and directions, for any length in one compile") {
  const Program program = import_model(R"(g (float[1] start, float[1,length] xs) => (float last, float sums) {
    last, sums = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [-1],
                       body = step (float[1] total, float[1] x) => (float next, float shown) {
      next = Add(total, x)
      shown = Identity(next)
    }> (start, xs)
  })");
  const auto sums = [&](const Tensor& xs) {
    return program({{"start", tensor({0.f})}, {"xs", xs}}).at("sums");
  };
  const Tensor xs = tensor({1.f, 2.f, 4.f}, {1, 3});
  CHECK(sums(xs).shape() == Shape{1, 3});
  reset_stats();
  expect(sums(xs), {4, 6, 7});
  expect(sums(tensor({5.f}, {1, 1})), {5});
  CHECK_COUNT(stats().compiles == 1);
  expect(grad([&](const Tensor& at) { return sum(sums(at)); })(xs), {1, 2, 3});
}

TEST_CASE("a Loop over a size that appends to a list becomes a scan") {
  const Program program = import_model(R"(g (float[length,2] xs) => (float stacked, float joined, float last)
    <bool always = {1}, float[2] start = {0, 0}> {
    steps = Shape <end = 1> (xs)
    empty = SequenceEmpty()
    list, last = Loop <body = step (int64 t, bool go, float sums, float[2] total) => (bool on, float more, float next) {
      x = Gather(xs, t)
      next = Add(total, x)
      more = SequenceInsert(sums, next)
      on = Identity(always)
    }> (steps, always, empty, start)
    stacked = ConcatFromSequence <axis = 1, new_axis = 1> (list)
    joined = ConcatFromSequence <axis = 0> (list)
  })");
  CHECK(has_op(program, "scan"));
  const Program::Named outputs = program({{"xs", reshape(arange(6, f32), {3, 2})}});
  expect(outputs.at("stacked"), {0, 2, 6, 1, 4, 9});
  expect(outputs.at("joined"), {0, 1, 2, 4, 6, 9});
  expect(outputs.at("last"), {6, 9});
}

// Doubles x while it is below 100. `loop` is the start of the node, and `results` those of its body.
std::string doubling(const std::string& loop, const std::string& results,
                     const std::string& condition = "Less(next, limit)") {
  return "g (int64 most, bool go, float x) => (float y) <float limit = {100}, int64 five = {5}, bool no = "
         "{0}, bool yes = {1}> {" +
         loop + " <body = step (int64 t, bool before, float now) => (bool on, " + results +
         ") { next = Add(now, now) on = " + condition + " }>";
}

TEST_CASE("a Loop ends by its condition or its count, which may both be data") {
  const auto run = [](const Program& program, int most, bool go) {
    return program({{"most", tensor(most, i64)}, {"go", tensor(go)}, {"x", tensor(1.f)}}).at("y");
  };
  const Program open = import_model(doubling("y = Loop", "float next") + "(most, go, x) }");
  CHECK(has_op(open, "while_loop"));
  expect(run(open, 50, true), {128});
  expect(run(open, 3, true), {8});
  expect(run(open, 3, false), {1});

  SUBCASE("with a known count it has a gradient") {
    const Program bounded = import_model(doubling("y = Loop", "float next") + "(five, go, x) }");
    const auto f = [&](const Tensor& x) {
      return bounded({{"most", tensor(0, i64)}, {"go", tensor(true)}, {"x", x}}).at("y");
    };
    expect(grad(f)(tensor(30.f)), {4});
  }
  SUBCASE("a body that always ends it runs once") {
    expect(
        run(import_model(doubling("y = Loop", "float next", "Identity(no)") + "(five, yes, x) }"), 0, true),
        {2});
  }
  SUBCASE("one that stacks is specialised on its count") {
    const Program stacking = import_model(
        doubling("last, y = Loop", "float next, float now", "Identity(before)") + "(most, go, x) }");
    expect(run(stacking, 3, true), {1, 2, 4});
    expect(run(stacking, 2, true), {1, 2});
    expect(run(stacking, 2, false), {});
  }
}

TEST_CASE("a Loop whose shapes are known only by running is refused by name") {
  CHECK_FAILS(FormatError, "does not support the op Loop that stacks outputs and may end early",
              import_model(doubling("last, y = Loop", "float next, float now") + "(most, go, x) }"));
  const auto with_step = [](const std::string& step) {
    return import_model(
        "g (float[2] x) => (float y) <int64 five = {5}, bool yes = {1}> { y = Loop <body = step (int64 t, "
        "bool go, "
        "float now) => (bool go, float next) { " +
        step + " }> (five, yes, x) }");
  };
  CHECK_FAILS(FormatError, "Loop: weft does not support a loop whose state changes its shape",
              with_step("next = Concat <axis = 0> (now, x)"));
  CHECK_FAILS(FormatError,
              "Expand: weft does not support a shape that depends on the step or the state of a loop",
              with_step("next = Expand(now, t)"));
}

TEST_CASE("a Slice of one length may move with a loop") {
  const auto sums_of_windows = [](const std::string& bounds, int steps) {
    const Program program =
        import_model("g (float[n] x) => (float y) <int64 steps = {" + std::to_string(steps) +
                     R"(}, int64[1] one = {1}, int64[1] two = {2}, float[2] none = {0, 0}> {
      y = Loop <body = step (int64 t, bool go, float total) => (bool go, float next) { )" +
                     bounds + R"(
        window = Slice(x, start, end)
        next = Add(total, window)
      }> (steps, , none)
    })");
    return program({{"x", tensor({1.f, 2.f, 4.f, 8.f})}}).at("y");
  };
  const std::string forward = "start = Mul(t, one) end = Add(start, two)";
  expect(sums_of_windows(forward, 3), {7, 14});
  expect(sums_of_windows("start = Mul(t, two) later = Add(t, one) end = Mul(two, later)", 2), {5, 10});
  expect(sums_of_windows("later = Add(t, one) end = Neg(later) start = Sub(end, two)", 2), {3, 6});
  CHECK_FAILS(IndexError, "model.onnx:1", eval(sums_of_windows(forward, 4)));
  CHECK_FAILS(FormatError, "depends on the step",
              sums_of_windows("start = Mul(t, one) end = Mul(t, two)", 2));
}

TEST_CASE("a recurrent op is one scan for any batch and length") {
  const Program program = import_model(R"(g (float[length,batch,1] x) => (float y) <float[1,1,1] w = {1}> {
    y = RNN <hidden_size = 1, activations = ["Relu"]> (x, w, w)
  })");
  CHECK(has_op(program, "scan"));
  reset_stats();
  expect(program({{"x", tensor({1.f, 2.f, -9.f}, {3, 1, 1})}}).at("y"), {1, 3, 0});
  expect(program({{"x", tensor({1.f, 2.f, 3.f, 4.f}, {2, 2, 1})}}).at("y"), {1, 2, 4, 6});
  CHECK_COUNT(stats().compiles == 1);
}

}  // namespace

#include "tests/importer/models.h"

namespace {

using namespace weft;

// x.reshape(batch * length, 2, width // 2), and a float range over the length, as an exporter writes them.
constexpr const char* shape_chain = R"(g (float[batch,length,4] x) => (float y, float times, float wide)
  <int64[1] one = {1}, int64[1] two = {2}, int64[1] first = {0}, int64[1] three = {3},
   float start = {0}, float step = {1}, int64[1] minus = {-1}> {
  shape = Shape(x)
  leading = Slice(shape, first, two)
  rows = ReduceProd(leading)
  width = Slice(shape, two, three)
  half = Div(width, two)
  target = Concat <axis = 0> (rows, two, half)
  folded = Reshape(x, target)
  y = Tanh(folded)
  length = Gather(shape, one)
  limit = Cast <to = 1> (length)
  times = Range(start, limit, step)
  wanted = Concat <axis = 0> (minus, length)
  is_kept = Equal(wanted, minus)
  stretched = Where(is_kept, one, wanted)
  wide = Expand(step, stretched)
})";

constexpr const char* reshape_by_input =
    "g (float[n] x, int64[2] shape) => (float y) { y = Reshape(x, shape) }";

TEST_CASE("chains of shape ops fold to sizes, so that one compile serves all") {
  reset_stats();
  const Program program = import_model(shape_chain);
  CHECK(stats().compiles == 0);
  CHECK(program.text().find("y: f32[batch*length,2,2]") != std::string::npos);
  for (const auto& [batch, length] : {std::pair{2, 3}, {1, 1}, {5, 5}, {3, 40}}) {
    const Program::Named outputs =
        program({{"x", tensor(std::vector(batch * length * 4L, 0.f), {batch, length, 4})}});
    CHECK(outputs.at("y").shape() == Shape{batch * length, 2, 2});
    CHECK(outputs.at("wide").shape() == Shape{1, length});
    expect(outputs.at("times"), ramp(length));
  }
  CHECK(stats().traces == 0);
  CHECK_COUNT(stats().compiles == 1);
}

TEST_CASE("inputs must be as the model declares them") {
  const Program program =
      import_model("g (float[n] a, float[n] b, float[?] c) => (float y) { y = Concat <axis = 0> (a, b, c) }");
  CHECK(program({{"a", ones({2})}, {"b", ones({2})}, {"c", ones({3})}}).at("y").shape() == Shape{7});
  CHECK_FAILS(ShapeError, R"(the input "b" must be f32[n])",
              program({{"a", ones({2})}, {"b", ones({1})}, {"c", ones({3})}}));
  CHECK_FAILS(TypeError, R"(the input "a")",
              program({{"a", ones({2}, f64)}, {"b", ones({2})}, {"c", ones({3})}}));
  CHECK_FAILS(ValueError, "is missing", program({{"a", ones({2})}}));
}

TEST_CASE("sizes that fail a guard are traced again, once") {
  const Program program = import_model("g (float[n] a, float[m] b) => (float y) { y = Add(a, b) }");
  reset_stats();
  expect(program({{"a", ones({3})}, {"b", arange(3, f32)}}).at("y"), {1, 2, 3});
  CHECK(stats().traces == 0);
  expect(program({{"a", ones({1})}, {"b", arange(3, f32)}}).at("y"), {1, 2, 3});
  expect(program({{"a", ones({1})}, {"b", arange(2, f32)}}).at("y"), {1, 2});
  CHECK(stats().traces == 1);
  CHECK_FAILS(ShapeError, "model.onnx:1: Add: cannot broadcast",
              program({{"a", ones({2})}, {"b", ones({3})}}));

  SUBCASE("also inside jit") {
    const auto add =
        jit([&](const Tensor& a, const Tensor& b) { return program({{"a", a}, {"b", b}}).at("y"); });
    expect(add(arange(2, f32), ones({1})), {1, 2});
    expect(add(arange(3, f32), ones({3})), {1, 2, 3});
  }
}

TEST_CASE("an op outside the algebra of sizes fixes the symbols that reach it") {
  const Program program = import_model(R"(g (float[n] x) => (float y) {
    count = Shape(x)
    real = Cast <to = 1> (count)
    root = Sqrt(real)
    side = Cast <to = 7> (root)
    y = ConstantOfShape(side)
  })");
  for (const int side : {3, 4, 3})
    CHECK(program({{"x", ones({side * side})}}).at("y").shape() == Shape{side});
}

TEST_CASE("a model that suits no made-up sizes waits for a call") {
  const Program program =
      import_model("g (float[n] x) => (float y) <int64[2] shape = {7, 11}> { y = Reshape(x, shape) }");
  CHECK_FAILS(ValueError, "no made-up sizes suit it", program.text());
  CHECK(program({{"x", ones({77})}}).at("y").shape() == Shape{7, 11});
}

TEST_CASE("a shape that depends on an input's values is specialised under a guard") {
  const Program program = import_model(reshape_by_input);
  const auto shape_with = [&](int count, const Tensor& shape) {
    return program({{"x", ones({count})}, {"shape", shape}}).at("y").shape();
  };
  reset_stats();
  CHECK(shape_with(6, tensor({2, -1}, i64)) == Shape{2, 3});
  CHECK(shape_with(6, tensor({3, -1}, i64)) == Shape{3, 2});
  CHECK(shape_with(10, tensor({2, -1}, i64)) == Shape{2, 5});
  CHECK(stats().traces == 2);
  CHECK_FAILS(ShapeError, "model.onnx:1: Reshape", shape_with(7, tensor({2, -1}, i64)));
  const NoCompiles steady;
  CHECK_THROWS_AS(shape_with(8, tensor({4, 2}, i64)), CompileError);
}

TEST_CASE("the guard on values holds a copy of them") {
  const Program program = import_model(reshape_by_input);
  std::array<std::int64_t, 2> shape{2, 3};
  const auto rows = [&] {
    return program({{"x", ones({6})}, {"shape", borrow(shape.data(), {2})}}).at("y").shape(0);
  };
  CHECK(rows() == 2);
  shape = {3, 2};
  CHECK(rows() == 3);
}

TEST_CASE("specialize gives such a model a graph to save") {
  const Program program = import_model(reshape_by_input);
  const ScratchFile scratch("model.weft");
  CHECK_FAILS(ValueError, R"(depend on the values of the input "shape")", program.save(scratch.file));
  program.specialize({{"x", ones({6})}, {"shape", tensor({-1, 2}, i64)}}).save(scratch.file);
  CHECK(Program::load(scratch.file)({{"x", ones({10})}}).at("y").shape() == Shape{5, 2});
}

TEST_CASE("an imported program fuses, saves, maps and differentiates") {
  const Program program =
      import_model(R"(g (float[n] x) => (float y) <float[1] three = {3}, float two = {2}> {
    a = Pow(x, two)
    b = Mul(a, three)
    y = Relu(b)
  })");
  const auto f = [&](const Tensor& x) { return program({{"x", x}}).at("y"); };
  const Tensor x = tensor({1.f, -2.f});
  reset_stats();
  expect(f(x) + 1, {4, 13});
  CHECK_COUNT(stats().launches == 1);
  expect(grad([&](const Tensor& at) { return sum(f(at)); })(x), {6, -12});
  expect(vmap(f)(stack({x, x + 1})), {3, 12, 12, 3});
  CHECK(program.dump(Stage::traced).find("model.onnx:2") != std::string::npos);

  const ScratchFile scratch("model.weft");
  program.save(scratch.file);
  expect(Program::load(scratch.file)({{"x", tensor({1.f, 2.f, 3.f})}}).at("y"), {3, 12, 27});
}

}  // namespace

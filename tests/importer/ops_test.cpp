// tools/onnx/make_test_data.py makes the stored model and its answers.
#include "tests/importer/models.h"

namespace {

using namespace weft;

const std::filesystem::path stored_ops = WEFT_TEST_DATA "/onnx";

TEST_CASE("each op gives the stored answer") {
  const Program::Named got =
      Program::load(stored_ops / "ops.onnx")(load_all(stored_ops / "inputs.safetensors"));
  const Program::Named wanted = load_all(stored_ops / "outputs.safetensors");
  REQUIRE(got.size() == wanted.size());
  for (const auto& entry : wanted) {
    INFO(entry.first);
    const Tensor& result = got.at(entry.first);
    CHECK(result.dtype() == entry.second.dtype());
    CHECK(result.shape() == entry.second.shape());
    expect(result, entry.second.to_vector<double>(), result.dtype() == f32 ? 1e-5 : 0);
  }
}

TEST_CASE("earlier opsets give as attributes what later ones give as inputs") {
  const Program program = import_model(R"(g (float[2,3] x) => (float y, float p) {
    a = Slice <starts = [1], ends = [9], axes = [1]> (x)
    b = Pad <pads = [0, 1, 0, 0], value = 2.0> (a)
    c = Clip <max = 4.0> (b)
    d = Unsqueeze <axes = [0]> (c)
    y = ReduceSum <axes = [2], keepdims = 0> (d)
    zero = Sub(d, d)
    p = Softmax(zero)
  })",
                                       9);
  const Program::Named outputs = program({{"x", reshape(arange(6, f32), {2, 3})}});
  expect(outputs.at("y"), {5, 10});
  expect(outputs.at("p"), std::vector(6, 1. / 6), 1e-6);
}

TEST_CASE("a whole exponent of Pow keeps its parity") {
  const Program program =
      import_model("g (float[1] x) => (float y) <int64 n = {16777217}> { y = Pow(x, n) }");
  expect(program({{"x", tensor({-1.f})}}).at("y"), {-1});
}

TEST_CASE("each coordinate of a GatherND is checked") {
  const Program program =
      import_model("g (float[2,3] x, int64[1,depth] at) => (float y) { y = GatherND(x, at) }");
  const auto read = [&](const Tensor& at) {
    return program({{"x", reshape(arange(6, f32), {2, 3})}, {"at", at.to(i64)}}).at("y").item<float>();
  };
  CHECK(read(tensor({{1, -1}}, i64)) == 5);
  CHECK_FAILS(IndexError, "model.onnx:1: gather: index 4 is outside", read(tensor({{0, 4}}, i64)));
}

TEST_CASE("an empty tuple of indices names the whole tensor") {
  const auto results = import_model(R"(g (float[2] x, int64[3,depth] at) => (float y, float z) {
    y = GatherND(x, at)
    z = ScatterND <reduction = "add"> (x, at, y) })")(
      {{"x", tensor({1.f, 2.f})}, {"at", zeros({3, 0}, i64)}});
  CHECK(results.at("y").to_vector<float>() == std::vector<float>{1, 2, 1, 2, 1, 2});
  CHECK(results.at("z").rank() == 1);
  CHECK(results.at("z").to_vector<float>() == std::vector<float>{4, 8});
}

// The answers are those of ONNX Runtime 1.26.
TEST_CASE("Resize divides by a scale in f32, and rounds a length before it tests it") {
  const auto resized = [](const std::string& attributes, const std::string& scale, int length) {
    return import_model("g (float[n] x) => (float y) <float[1] scale = {" + scale + "}> { y = Resize <" +
                        attributes + "> (x, , scale) }")({{"x", arange(length, f32)}})
        .at("y");
  };
  const std::string mode = "coordinate_transformation_mode = ";
  expect(resized(mode + R"("asymmetric", nearest_mode = "floor")", "0.2", 30), {0, 5, 10, 15, 20, 25});
  expect(resized(mode + R"("pytorch_half_pixel", mode = "linear")", "0.5", 3), {0});
  const std::string corners = mode + R"("align_corners", mode = "linear")";
  expect(resized(corners, "1.5", 2), {0, 0.5, 1});
  expect(resized(corners, "0.8", 5), {0, 4. / 3, 8. / 3, 4}, 1e-6);
  CHECK_FAILS(ShapeError, "give sizes instead", resized(corners, "1.5", 5));
}

TEST_CASE("a form on which ONNX and ONNX Runtime disagree is refused") {
  CHECK_FAILS(FormatError, "does not support an output_shape",
              import_model(R"(g (float[1,1,2] x, int64[1,1,2] at) => (float y) <int64[3] shape = {1, 1, 5}> {
                y = MaxUnpool <kernel_shape = [2], strides = [2]> (x, at, shape) })"));
  CHECK_FAILS(FormatError, "does not support is_causal with nonpad_kv_seqlen",
              import_model(R"(g (float[1,1,2,2] x, int64[1] valid) => (float y) {
                y = Attention <is_causal = 1> (x, x, x, , , , valid) })",
                           24));
}

TEST_CASE("elementwise ops are right at the edges of their operands") {
  const Program::Named outputs = import_model(R"(g (float[2] x, float16[1] base, int64[1] odd) => (float celu,
      float sign, float16 given, float16 fixed) <int64 constant = {2049}> {
    celu = Celu <alpha = -1.0> (x)
    root = Sqrt(x)
    sign = Sign(root)
    given = Pow(base, odd)
    fixed = Pow(base, constant)
  })")({{"x", tensor({-2.f, 1.f})}, {"base", full({1}, -1, f16)}, {"odd", full({1}, 2049, i64)}});
  expect(outputs.at("celu"), {-6.389056, 1}, 1e-6);
  expect(isnan(outputs.at("sign")), {1, 0});
  expect(outputs.at("given"), {-1});
  expect(outputs.at("fixed"), {-1});
}

TEST_CASE("the ends of i64 stand for no limit in a shape") {
  const Program program = import_model(R"(g (float[n] x) => (float first, float same)
      <int64[1] least = {-9223372036854775808}, int64[1] most = {9223372036854775807}, int64[1] back = {-1}> {
    first = Slice(x, least, least, , back)
    n = Shape(x)
    above = Max(n, least)
    within = Min(most, above)
    beyond = Greater(n, most)
    shape = Where(beyond, back, within)
    same = Reshape(x, shape)
  })");
  reset_stats();
  for (const int length : {3, 5}) {
    const Program::Named outputs = program({{"x", arange(length, f32) + 7}});
    expect(outputs.at("first"), {7});
    CHECK(outputs.at("same").shape() == Shape{length});
  }
  CHECK(stats().traces == 0);
}

TEST_CASE("an axis without a name shares no symbol, and an impossible input names the model") {
  const Program program =
      import_model("g (float[?] x, float[x_0] w) => (float y) { y = Concat <axis = 0> (x, w) }");
  expect(program({{"x", zeros({1})}, {"w", ones({2})}}).at("y"), {0, 1, 1});
  CHECK_FAILS(
      FormatError, "the inputs of model.onnx",
      import_model("g (float[4611686018427387904,4611686018427387904] x) => (float y) { y = Neg(x) }"));
}

}  // namespace

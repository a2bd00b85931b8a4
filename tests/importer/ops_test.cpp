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

TEST_CASE("each coordinate of a GatherND is checked") {
  const Program program =
      import_model("g (float[2,3] x, int64[1,depth] at) => (float y) { y = GatherND(x, at) }");
  const auto read = [&](const Tensor& at) {
    return program({{"x", reshape(arange(6, f32), {2, 3})}, {"at", at.to(i64)}}).at("y").item<float>();
  };
  CHECK(read(tensor({{1, -1}}, i64)) == 5);
  CHECK_FAILS(IndexError, "model.onnx:1: gather: index 4 is outside", read(tensor({{0, 4}}, i64)));
}

}  // namespace

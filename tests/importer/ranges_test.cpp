#include "relative.h"
#include "tests/importer/models.h"

namespace {

using namespace weft;
using T = const Tensor&;

// The op `call` on x, which has the `shape` that is given as text.
auto one_op(const std::string& shape, const std::string& call, int opset = 17) {
  const Program program = import_model("g (float[" + shape + "] x) => (float y) { " + call + " }", opset);
  return [program](T x) { return program({{"x", x}}).at("y"); };
}

TEST_CASE("norms hold where their squares do not") {
  const auto length = one_op("1,1,2", "y = ReduceL2(x)");
  const auto direction = one_op("1,1,2", "y = LpNormalization(x)");
  const auto cubic = one_op("1,1,2", "y = GlobalLpPool <p = 3> (x)");
  for (const float size : {0x1p-100f, 1.f, 0x1p100f}) {
    const Tensor x = tensor({{{3.f, 4.f}}}) * size;
    expect_relative(length(x), {5. * size}, 1e-6);
    expect_relative(slope(length, x), {0.6, 0.8}, 1e-6);
    expect_relative(direction(x), {0.6, 0.8}, 1e-6);
    expect_relative(cubic(x), {std::cbrt(91.) * size}, 1e-6);
  }
  expect(slope(length, zeros({1, 1, 2})), {0, 0});
  expect(slope(cubic, zeros({1, 1, 2})), {0, 0});

  const Tensor wide = tensor({{{-3e38f, 3e38f}}});
  const std::string weights = "one = Constant <value = float[1] {1}> () ";
  expect(one_op("1,1,2", weights + "y = InstanceNormalization(x, one, one)")(wide), {0, 2}, 1e-6);
  expect(one_op("1,1,2",
                weights + "y, m, v = BatchNormalization <training_mode = 1> (x, one, one, one, one)")(wide),
         {0, 2}, 1e-6);
  expect(one_op("1,1,2", "y = MeanVarianceNormalization <axes = [2]> (x)")(wide), {-1, 1}, 1e-6);
  expect(one_op("1,1,2", "y = LRN <size = 1, alpha = 1.0, beta = 0.5> (x)")(wide), {-1, 1}, 1e-6);
  expect(one_op("1,1,2", "y = ReduceLogSum(x)")(abs(wide)), {std::log(6e38)}, 1e-6);
  expect_relative(slope(one_op("1", "y = Softsign(x)"), tensor({1e8f})), {1e-16}, 1e-6);
}

TEST_CASE("a result fits where a step on the way does not") {
  const auto product = import_model("g (float16[1,1] x) => (float16 y) { y = Gemm <alpha = 0.001> (x, x) }");
  expect(product({{"x", tensor({{300.f}}).to(f16)}}).at("y"), {90});
  expect_relative(one_op("1", "y = Mean(x, x, x)")(tensor({0x1p127f})), {0x1p127}, 0);
  const auto normalized = one_op("1,1", R"(one = Constant <value = float[1] {1}> ()
                                           m = Constant <value = float[1] {-3e38}> ()
                                           v = Constant <value = float[1] {1e10}> ()
                                           y = BatchNormalization(x, one, one, m, v))");
  expect_relative(normalized(tensor({{3e38f}})), {6e33}, 1e-6);
}

TEST_CASE("integers of 64 bits keep their last bit") {
  constexpr std::int64_t odd = (std::int64_t{1} << 53) + 1;
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const auto means = import_model("g (int64[5,2] x) => (int64 y) { y = ReduceMean <axes = [1]> (x) }");
  const Tensor pairs =
      reshape(tensor(std::vector<std::int64_t>{odd, odd, most, most, ~most, ~most, -1, -2, 1, 2}), {5, 2});
  CHECK(means({{"x", pairs}}).at("y").to_vector<std::int64_t>() ==
        std::vector<std::int64_t>{odd, most, ~most, -1, 1});
  const auto power = import_model("g (float[2] x, int64[2] n) => (float y) { y = Pow(x, n) }");
  expect(power({{"x", tensor({-1.f, -1.f})}, {"n", tensor({odd, odd + 1})}}).at("y"), {-1, 1});
}

TEST_CASE("the padding of a MaxPool takes no share of a tie") {
  const auto pooled = one_op("1,1,2", "y = MaxPool <kernel_shape = [2], pads = [1, 0]> (x)");
  expect(slope(pooled, full({1, 1, 2}, -inf)), {1.5, 0.5});
}

TEST_CASE("Resize keeps one image's NaN out of another") {
  const auto resized = one_op("batch,1,1,2", R"(sizes = Constant <value = int64[4] {2, 1, 1, 4}> ()
                                                y = Resize <mode = "linear"> (x, , , sizes))");
  const Tensor images = reshape(tensor({1.f, 2.f, not_a_number, inf}), {2, 1, 1, 2});
  expect(resized(images)[0], {1, 1.25, 1.75, 2}, 1e-6);
}

TEST_CASE("Attention hides what it masks") {
  const Tensor x = reshape(tensor({2.f, not_a_number}), {1, 1, 2, 1});
  expect(one_op("1,1,2,1", "y = Attention <is_causal = 1> (x, x, x)", 23)(x), {2, not_a_number});
  expect(one_op("1,1,2,1", "y = Attention <is_causal = 1, softcap = 5.0> (x, x, x)", 23)(x),
         {2, not_a_number});
}

}  // namespace

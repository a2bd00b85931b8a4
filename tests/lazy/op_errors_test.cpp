#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;

TEST_SUITE("op errors") {
  TEST_CASE("creation") {
    expect_blame<ShapeError>([] { zeros({2, -1}); }, "zeros", "[2,-1]");
    expect_blame<ShapeError>([] { eye(-3); }, "eye", "-3");
    expect_blame<ShapeError>([] { full({2}, ones({3})); }, "full", "f32[3]");
    expect_blame<ShapeError>([] { tril(ones({3})); }, "tril", "f32[3]");
    expect_blame<ValueError>([] { arange(0, 5, 0); }, "arange", "step");
    expect_blame<ValueError>([] { linspace(0, 1, -2); }, "linspace", "-2");
    expect_blame<TypeError>([] { one_hot(ones({2}), 3); }, "one_hot", "f32[2]");
    expect_blame<ValueError>([] { one_hot(arange(2), -3); }, "one_hot", "-3");
  }

  TEST_CASE("limits") {
    const Dim huge = std::int64_t{1} << 40;
    expect_blame<LimitError>([] { ones(std::vector<int>(33, 1)); }, "ones", "33");
    expect_blame<LimitError>([] { unsqueeze(ones(std::vector<int>(32, 1)), 0); }, "unsqueeze", "33");
    expect_blame<LimitError>([&] { reshape(ones({2}), {huge, huge}); }, "reshape", "");
    expect_blame<LimitError>([&] { repeat(ones({huge}), huge); }, "repeat", "");
  }

  TEST_CASE("elementwise ops") {
    Tensor x = ones({2, 3});
    expect_blame<ShapeError>([&] { x* ones({2}); }, "multiply", "f32[2,3] and f32[2]");
    expect_blame<ShapeError>([&] { x += ones({4}); }, "add", "f32[2,3] and f32[4]");
    expect_blame<ShapeError>([&] { return x > ones({2}); }, "greater", "f32[2,3] and f32[2]");
    expect_blame<ShapeError>([&] { return x >= ones({2}); }, "greater_equal", "f32[2,3] and f32[2]");
    expect_blame<ShapeError>([&] { where(x, ones({4}), 0); }, "where", "f32[4]");
    expect_blame<ShapeError>([&] { allclose(x, ones({4})); }, "allclose", "f32[4]");
    expect_blame<TypeError>([&] { x & 1; }, "bitwise_and", "f32[2,3]");
    expect_blame<TypeError>([&] { ~x; }, "bitwise_not", "f32[2,3]");
    expect_blame<TypeError>([&] { left_shift(x, 1); }, "left_shift", "f32[2,3]");
    expect_blame<ValueError>([] { pow(arange(2), -2); }, "pow", "-2");
    expect_blame<ValueError>([&] { isclose(x, x, -1); }, "isclose", "-1");
  }

  TEST_CASE("reductions") {
    const Tensor x = ones({2, 0});
    expect_blame<ShapeError>([&] { sum(x, 2); }, "sum", "2");
    expect_blame<ShapeError>([&] { var(x, -3, keepdims); }, "var", "-3");
    expect_blame<ShapeError>([&] { mean(x, {1, -1}); }, "mean", "axis 1 is named twice");
    expect_blame<ShapeError>([&] { max(x); }, "max", "axis 1 of f32[2,0] is empty");
    expect_blame<ShapeError>([&] { min(x, 1); }, "min", "f32[2,0]");
    expect_blame<ShapeError>([&] { argmax(x, 1, keepdims); }, "argmax", "f32[2,0]");
    CHECK(max(x, 0).shape() == Shape{0});
  }

  TEST_CASE("shapes and orders") {
    const Tensor x = ones({2, 3});
    expect_blame<ShapeError>([&] { reshape(x, {4}); }, "reshape", "f32[2,3] into f32[4]");
    expect_blame<ShapeError>([&] { reshape(x, {4, -1}); }, "reshape", "[4,-1]");
    expect_blame<ShapeError>([&] { reshape(x, {-1, -1}); }, "reshape", "one size may be -1");
    expect_blame<ShapeError>([&] { reshape(x, {-2, 3}); }, "reshape", "[-2,3]");
    expect_blame<ShapeError>([] { reshape(ones({0}), {0, -1}); }, "reshape", "[0,-1]");
    expect_blame<ShapeError>([&] { flatten(x, 1, 0); }, "flatten", "axis 1 comes after axis 0");
    expect_blame<ShapeError>([&] { squeeze(x, 1); }, "squeeze", "axis 1 of f32[2,3]");
    expect_blame<ShapeError>([&] { unsqueeze(x, 3); }, "unsqueeze", "3");
    expect_blame<ShapeError>([&] { broadcast_to(x, {3}); }, "broadcast_to", "f32[2,3] to f32[3]");
    expect_blame<ShapeError>([&] { transpose(x, {0}); }, "transpose", "1 of the 2 axes");
    expect_blame<ShapeError>([&] { transpose(x, {0, 0}); }, "transpose", "twice");
    expect_blame<ShapeError>([&] { moveaxis(x, {0, 1}, 0); }, "moveaxis", "2 and 1");
    expect_blame<ShapeError>([&] { matrix_transpose(x[0]); }, "matrix_transpose", "f32[3]");
    expect_blame<ShapeError>([&] { roll(x, 1, 2); }, "roll", "2");
  }

  TEST_CASE("cutting and joining") {
    const Tensor x = ones({2, 3});
    expect_blame<ShapeError>([&] { split<2>(x, 1); }, "split", "axis 1 of f32[2,3]");
    expect_blame<ValueError>([&] { split(x, 0); }, "split", "0");
    expect_blame<ShapeError>([&] { split_sizes(x, {1, 2}); }, "split_sizes", "[1,2]");
    expect_blame<ShapeError>([&] { split_sizes(x, {3, -1}); }, "split_sizes", "negative");
    expect_blame<ValueError>([] { concatenate({}); }, "concatenate", "none");
    expect_blame<ShapeError>([&] { concatenate({x, ones({2})}); }, "concatenate", "f32[2,3] and f32[2]");
    expect_blame<ShapeError>([&] { stack({x, x, x[0]}); }, "stack", "tensor 2 is f32[3]");
    expect_blame<ValueError>([&] { pad(x, 0, -1, 0); }, "pad", "-1");
    expect_blame<ShapeError>([&] { pad(x, 0, 2, 2, x); }, "pad", "rank 0");
    expect_blame<ValueError>([&] { tile(x, {-1}); }, "tile", "-1");
    expect_blame<ValueError>([&] { repeat(x, -2, 0); }, "repeat", "-2");
    expect_blame<ShapeError>([&] { diagonal(x, 0, 1, -1); }, "diagonal", "twice");
    expect_blame<ShapeError>([] { diag(ones({})); }, "diag", "f32[]");
  }

  TEST_CASE("products and networks") {
    const Tensor x = ones({2, 3});
    expect_blame<ShapeError>([&] { matmul(x, ones({2})); }, "matmul", "f32[2,3] and f32[2]");
    expect_blame<ShapeError>([&] { matmul(x, ones({})); }, "matmul", "f32[]");
    expect_blame<ShapeError>([&] { matmul(x, eye(3), eye(3), x); }, "matmul", "f32[2,3] and f32[2,3]");
    expect_blame<ShapeError>([&] { softmax(x, 2); }, "softmax", "2");
    expect_blame<ShapeError>([&] { layer_norm(x, ones({2}), ones({2})); }, "layer_norm", "f32[2]");
    expect_blame<ValueError>([&] { layer_norm(x, x, x, -1); }, "layer_norm", "-1");
    expect_blame<ShapeError>([&] { rms_norm(x, ones({2})); }, "rms_norm", "f32[2,3], but is f32[2]");
    expect_blame<ValueError>([&] { rms_norm(x, x, -1); }, "rms_norm", "-1");
    expect_blame<ShapeError>([&] { linear(x, ones({3, 4})); }, "linear", "[out,3], but is f32[3,4]");
    expect_blame<ShapeError>([&] { linear(x, ones({3})); }, "linear", "but is f32[3]");
    expect_blame<ShapeError>([&] { linear(x, x, ones({1})); }, "linear", "[2], but is f32[1]");
  }

  TEST_CASE("attention and resize") {
    const Tensor x = ones({2, 3});
    const Tensor two = ones({2, 2, 3});
    expect_blame<ShapeError>([&] { attention(x, x[0], x); }, "attention", "f32[3]");
    expect_blame<ShapeError>([&] { attention(x, eye(2), x); }, "attention", "one width");
    expect_blame<ShapeError>([&] { attention(x, x, eye(3)); }, "attention", "one length");
    expect_blame<ShapeError>([&] { attention(two, ones({3, 2, 3}), x); }, "attention", "leading axes");
    expect_blame<ShapeError>([&] { attention(x, x, x, {.mask = x}); }, "attention", "scores f32[2,2]");
    expect_blame<TypeError>([&] { attention(x, x, x, {.mask = arange(2)}); }, "attention", "i64[2]");
    expect_blame<ShapeError>([&] { resize(x[0], 2, 2); }, "resize", "f32[3]");
    expect_blame<ShapeError>([&] { resize(x, 2, -1); }, "resize", "[2,-1]");
    expect_blame<ShapeError>([] { resize(ones({0, 3}), 2, 2); }, "resize", "f32[0,3]");
    expect_blame<ValueError>([&] { resize(x, 2, 2, {.align_corners = true}); }, "resize", "align_corners");
  }

  TEST_CASE("a tensor that holds nothing is refused, also by ops that would return it as it is") {
    const Tensor nothing;
    expect_blame<ValueError>([&] { nothing + 1; }, "add", "");
    expect_blame<ValueError>([&] { floor(nothing); }, "floor", "");
    expect_blame<ValueError>([&] { transpose(nothing); }, "transpose", "");
    expect_blame<ValueError>([&] { sum(nothing); }, "sum", "");
    expect_blame<ValueError>([&] { stack({ones({}), nothing}); }, "stack", "");
    expect_blame<ValueError>([&] { nothing[0]; }, "index", "");
    expect_blame<ValueError>([&] { std::ignore = nothing.to(f32); }, "to", "");
  }
}

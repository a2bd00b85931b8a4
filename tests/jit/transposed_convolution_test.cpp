// Transposed convolutions and those of volumes: their values in register tiles, and the work that they take.
#include <string>
#include <vector>

#include "check.h"
#include "tests/jit/plan_support.h"
#include "tests/lazy/blame.h"

namespace weft::planned {
namespace {

// By its definition, with zeros between the pixels.
Tensor through_spread_pixels(Tensor x, const Tensor& filters, int stride, int padding, int dilation) {
  for (const int axis : {2, 3}) {
    const Dim reach = (filters.shape(axis) - 1) * dilation;
    x = flatten(pad(unsqueeze(x, axis + 1), axis + 1, 0, stride - 1), axis, axis + 1);
    x = slice(pad(x, axis, reach, reach), axis, padding, x.shape(axis) + 2 * reach - padding);
  }
  return conv2d(x, flip(swapaxes(filters, 0, 1), {2, 3}), {.dilation = dilation});
}

TEST_SUITE("transposed convolution") {
  TEST_CASE("it gives what zeros between the pixels do") {
    const Tensor x = whole_numbers({2, 16, 9, 10});
    struct Form {
      int window, stride, padding, dilation;
    };
    for (const auto [window, stride, padding, dilation] :
         {Form{3, 2, 1, 1}, {4, 2, 1, 1}, {1, 3, 0, 1}, {5, 3, 7, 2}, {3, 4, 1, 6}}) {
      const Tensor filters = whole_numbers({16, 8, window, window});
      const Tensor y = conv_transpose2d(x, filters, {stride, padding, stride - 1, dilation});
      CHECK(occurrences(dump(y, Stage::optimized), "tiled_conv") > 0);
      expect(y, through_spread_pixels(x, filters, stride, padding, dilation).to_vector<double>());
    }
  }

  TEST_CASE("no zero is multiplied, so an infinity reaches only its own window") {
    const Tensor x = reshape(tensor({1.F, inf, 2.F}), {1, 3});
    expect(conv_transpose1d(x, ones({1, 1, 3}), {.stride = 2}), {1, 1, inf, inf, inf, 2, 2});
    expect(conv_transpose1d(x, ones({1, 1, 2}), {.stride = 3, .dilation = 2}),
           {1, 0, 1, inf, 0, inf, 2, 0, 2});
  }

  TEST_CASE("the gradient of a strided convolution multiplies each tap once") {
    const Tensor filters = data({32, 16, 3, 3});
    const auto strided = [&](const Tensor& x) { return conv2d(x, filters, {.stride = 2, .padding = 1}); };
    const std::string text = dump(vjp(strided, data({2, 16, 20, 20})).second(data({2, 32, 10, 10})));
    CHECK(occurrences(text, "= conv ") == 4);
    for (const char* phase : {"f32[16,32,2,2]", "f32[16,32,2,1]", "f32[16,32,1,2]", "f32[16,32,1,1]"})
      CHECK(occurrences(text, phase) > 0);
  }

  TEST_CASE("volumes run in register tiles") {
    const auto program = [](Device on) {
      const Tensor x = whole_numbers({2, 8, 5, 7, 9}, on);
      const Tensor filters = whole_numbers({8, 8, 3, 2, 3}, on);
      return std::vector{conv3d(x, filters, {.padding = 1}), conv_transpose3d(x, filters, {.stride = 2})};
    };
    for (const Tensor& y : program(Device::cpu()))
      CHECK(occurrences(dump(y, Stage::optimized), "tiled_conv") > 0);
    check_against_reference(program);
  }

  TEST_CASE("bad arguments") {
    const Tensor x = ones({1, 2, 3, 3});
    const Tensor w = ones({2, 3, 2, 2});
    expect_blame<ValueError>([&] { conv_transpose2d(x, w, {.output_padding = 1}); }, "conv_transpose2d",
                             "less than");
    expect_blame<ShapeError>([&] { conv_transpose2d(x, w, {.padding = 2}); }, "conv_transpose2d",
                             "leaves nothing");
    expect_blame<ShapeError>([&] { conv_transpose2d(w, w); }, "conv_transpose2d", "take 2 channels");
    expect_blame<ShapeError>([&] { conv3d(x, w); }, "conv3d", "planes, rows, columns");
    expect_blame<ShapeError>([&] { max_pool3d(x, 3); }, "max_pool3d", "spans 3, but axis 1");
    expect_blame<ShapeError>([&] { grid_sample(x, x); }, "grid_sample", "[1, rows, columns, 2]");
  }
}

}  // namespace
}  // namespace weft::planned

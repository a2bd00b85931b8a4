#include <array>
#include <cstdint>

#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;

TEST_SUITE("convolution and pooling") {
  TEST_CASE("filters are not flipped and the types promote") {
    const Tensor differences =
        conv1d(reshape(square(arange(4)), {1, 4}), reshape(tensor({-1.F, 1.F}), {1, 1, 2}));
    CHECK(differences.dtype() == f32);
    CHECK(differences.shape() == Shape{1, 3});
    expect(differences, {1, 3, 5});
  }

  TEST_CASE("a network compiles once for every batch and resolution") {
    const Tensor filters = ones({8, 3, 3, 3});
    const auto network = jit([&](Tensor x) {
      x = max_pool2d(relu(conv2d(x, filters, {.stride = 2})), 3,
                     {.stride = 2, .padding = 1, .ceil_mode = true});
      return avg_pool2d(x, 2, {.padding = 1, .ceil_mode = true, .count_include_pad = false});
    });
    // Batch, height and width, and then the height and the width of the result.
    const std::vector<std::array<std::int64_t, 5>> sizes{
        {1, 3, 3, 1, 1}, {2, 17, 32, 3, 5}, {0, 9, 4, 2, 1}, {3, 40, 13, 6, 3}};
    std::vector<Tensor> images;
    for (const auto& size : sizes) eval(images.emplace_back(ones({size[0], 3, size[1], size[2]})));
    reset_stats();
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const Tensor result =
          network(dynamic(dynamic(dynamic(images[i], 0, "batch"), 2, "height"), 3, "width"));
      CHECK(result.shape() == Shape{sizes[i][0], 8, sizes[i][3], sizes[i][4]});
      expect(result, std::vector<double>(sizes[i][0] * 8 * sizes[i][3] * sizes[i][4], 27));
    }
    CHECK_COUNT(stats().compiles == 1);
  }

  TEST_CASE("pooling is one kernel with its neighbours") {
    const Tensor x = reshape(arange(16, f32), {1, 4, 4});
    eval(x);
    reset_stats();
    expect(max_pool2d(-x, 3, {.stride = 2, .padding = 1}) + 1, {1, 0, -3, -4});
    CHECK_COUNT(stats().launches == 1);
  }

  TEST_CASE("bad convolutions") {
    const Tensor x = ones({2, 4, 5, 6});
    const Tensor w = ones({3, 4, 3, 3});
    expect_blame<ShapeError>([&] { conv2d(x[0][0], w); }, "conv2d", "but got f32[5,6]");
    expect_blame<ShapeError>([&] { conv1d(x, w[0]); }, "conv1d", "[batch, channels, length]");
    expect_blame<ShapeError>([&] { conv2d(x, w[0]); }, "conv2d", "but got f32[4,3,3]");
    expect_blame<ShapeError>([&] { conv2d(x, w, {.groups = 2}); }, "conv2d", "take 8 channels");
    expect_blame<ShapeError>([&] { conv2d(x, ones({3, 2, 1, 1}), {.groups = 2}); }, "conv2d",
                             "into 2 groups");
    expect_blame<ShapeError>([&] { conv2d(x, ones({3, 4, 0, 1})); }, "conv2d", "empty window");
    expect_blame<ShapeError>([&] { conv2d(x, w, {.dilation = 3}); }, "conv2d", "spans 7, but axis 2");
    expect_blame<ShapeError>([&] { conv2d(ones({4, 0, 6}), w, {.padding = 2}); }, "conv2d", "is empty");
    expect_blame<ValueError>([&] { conv2d(x, w, {.stride = {1, 0}}); }, "conv2d", "the stride");
    expect_blame<ValueError>([&] { conv2d(x, w, {.padding = -1}); }, "conv2d", "the padding");
    expect_blame<ValueError>([&] { conv1d(x[0], w[0], {.dilation = 0}); }, "conv1d", "the dilation");
    expect_blame<ValueError>([&] { conv2d(x, w, {.groups = 0}); }, "conv2d", "groups");
    expect_blame<ValueError>([&] { conv2d(x, Tensor()); }, "conv2d", "");
    expect_blame<TypeError>([&] { conv2d(x > 0, w > 0); }, "conv2d", "bool");
  }

  TEST_CASE("bad poolings") {
    const Tensor x = ones({4, 5, 6});
    expect_blame<ShapeError>([&] { max_pool2d(x[0], 2); }, "max_pool2d", "but got f32[5,6]");
    expect_blame<ShapeError>([&] { avg_pool2d(x, {2, 7}); }, "avg_pool2d", "spans 7, but axis 2");
    expect_blame<ValueError>([&] { max_pool2d(x, 0); }, "max_pool2d", "the window");
    expect_blame<ValueError>([&] { avg_pool2d(x, 2, {.stride = 0}); }, "avg_pool2d", "the stride");
    expect_blame<ValueError>([&] { max_pool2d(x, 3, {.padding = 2}); }, "max_pool2d", "half of the window");
  }
}

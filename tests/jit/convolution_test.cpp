#include <fmt/format.h>

#include <limits>

#include "harness.h"
#include "plan_support.h"

// Inputs are small whole numbers, so every sum is exact in any order.
namespace weft::planned {
namespace {

struct ConvLayer {
  const char* name;
  Shape images;
  Shape filters;
  Conv2dOptions options{};
};

int tiled_convolutions(const Tensor& result) {
  return occurrences(dump(result, Stage::optimized), "= tiled_conv");
}

// The transposes that take the channels of images to the last axis, or back.
int changes_of_layout(const Tensor& result) {
  const std::string graph = dump(result, Stage::optimized);
  return occurrences(graph, "[0,2,3,1]") + occurrences(graph, "[0,3,1,2]");
}

Tensor with_any_sizes(Tensor x) {
  for (int axis = 0; axis < x.rank(); ++axis) x = dynamic(x, axis, "size");
  return x;
}

// Two residual layers, with the filters `w`.
Tensor residual_block(const Tensor& x, const Tensor& w) {
  const Tensor bias = whole_numbers({w.shape(0), 1, 1}, x.device());
  const Tensor y = conv2d(relu(conv2d(x, w, {.padding = 1}) + bias), w, {.padding = 1});
  return clip(y - bias + x, -3, 3);
}

TEST_SUITE("convolution in tiles") {
  TEST_CASE("each kind of layer has the right values") {
    // clang-format off
    const std::vector<ConvLayer> layers{
      {"patches",                  {1, 3, 32, 48},   {40, 3, 16, 16}, {.stride = 16}},
      {"a stem",                   {1, 3, 23, 21},   {16, 3, 7, 7},   {.stride = 2, .padding = 3}},
      {"blocks across images",     {3, 8, 7, 7},     {72, 8, 3, 3},   {.padding = 1}},
      {"padding that is skipped",  {3, 128, 7, 6},   {19, 128, 3, 3}, {.padding = 1}},
      {"skipped along one axis",   {2, 130, 5, 4},   {8, 130, 3, 2},  {.stride = {2, 1}, .padding = {3, 0}, .dilation = {2, 1}}},
      {"skipped in each group",    {1, 256, 3, 5},   {6, 128, 1, 1},  {.padding = {1, 2}, .groups = 2}},
      {"a shortcut",               {2, 32, 9, 9},    {24, 32, 1, 1},  {.stride = 2}},
      {"lines of several runs",    {1, 301, 3, 4},   {19, 301, 2, 3}, {.padding = {0, 1}}},
      {"runs of several lines",    {1, 7, 21, 20},   {5, 7, 19, 9},   {.dilation = {1, 2}}},
      {"one input channel",        {2, 1, 19, 18},   {16, 1, 3, 5},   {.dilation = 2}},
      {"one filter",               {1, 16, 14, 14},  {1, 16, 3, 3}},
      {"depthwise",                {2, 20, 12, 11},  {20, 1, 3, 3},   {.padding = 1, .groups = 20}},
      {"depthwise and doubling",   {1, 32, 15, 15},  {64, 1, 5, 5},   {.stride = 2, .padding = 2, .groups = 32}},
      {"narrow groups",            {1, 48, 8, 8},    {32, 3, 3, 3},   {.padding = 1, .groups = 16}},
      {"wide groups",              {2, 15, 6, 6},    {57, 5, 3, 2},   {.groups = 3}},
      {"a signal",                 {1, 8, 1, 301},   {16, 8, 1, 2},   {.padding = {0, 64}, .dilation = {1, 64}}},
      {"one pixel",                {2, 64, 1, 1},    {40, 64, 3, 3},  {.padding = 1}},
      {"taps that are never used", {9, 16, 2, 3},    {16, 16, 3, 5},  {.stride = 2, .padding = {1, 6}, .dilation = {1, 3}}},
      {"nothing but padding",      {16, 32, 1, 1},   {32, 32, 1, 2},  {.stride = 3, .padding = 2}},
    };
    // clang-format on
    for (const ConvLayer& layer : layers) {
      INFO(std::string(layer.name));
      const auto convolve = [&](Device on) {
        return std::vector{
            conv2d(whole_numbers(layer.images, on), whole_numbers(layer.filters, on), layer.options)};
      };
      CHECK(tiled_convolutions(convolve(Device::cpu()).front()) == 1);
      check_against_reference(convolve);
    }
  }

  TEST_CASE("so has each type") {
    for (const DType dtype : {f64, bf16, i8, i64}) {
      check_against_reference([&](Device on) {
        return std::vector{conv2d(whole_numbers({2, 6, 9, 9}, on, dtype),
                                  whole_numbers({21, 6, 3, 3}, on, dtype), {.padding = 1})};
      });
    }
  }

  TEST_CASE("so have random layers whose sizes are all symbolic") {
    testing::Random random(1);
    const auto pair = [&](std::initializer_list<int> choices) {
      return Pair{random.among(choices), random.among(choices)};  // Braces fix the order of the draws.
    };
    for (const int groups : {1, 1, 2, 8}) {
      const Conv2dOptions options{pair({1, 2, 3}), pair({0, 1, 4}), pair({1, 1, 2}), groups};
      for (int trial = 0; trial < 4; ++trial) {
        const Pair window = pair({1, 2, 3});
        const Pair room = pair({0, 1, 8});
        const int in = random.among({0, 1, 3, 136 / groups});
        const Shape images{random.between(0, 3), in * groups, 2 * window.height + room.height,
                           2 * window.width + room.width};
        const Shape filters{random.among({1, 5, 18}) * groups, in, window.height, window.width};
        INFO(fmt::format("trial {} with {} groups", trial, groups));
        check_against_reference([&](Device on) {
          return std::vector{conv2d(with_any_sizes(whole_numbers(images, on)),
                                    with_any_sizes(whole_numbers(filters, on)), options)};
        });
      }
    }
  }

  TEST_CASE("a NaN reaches only the windows and the group that hold it") {
    std::vector<float> pixels(std::size_t{16} * 20 * 20, 1);
    pixels.front() = std::numeric_limits<float>::quiet_NaN();
    const Tensor images = tensor(pixels, {1, 16, 20, 20}).to(Device::cpu());
    for (const int groups : {1, 2, 16}) {
      const Tensor y = conv2d(images, data({16, 16 / groups, 3, 3}), {.padding = 1, .groups = groups});
      CHECK(sum(isnan(y)).item<int>() == 4 * 16 / groups);
    }
  }

  TEST_CASE("the channels stay last through the ops between two convolutions") {
    using Op = Tensor (*)(const Tensor&);
    const std::vector<Op> between{
        [](const Tensor& y) { return max_pool2d(relu(y), 3, {.stride = 2, .padding = 1}); },
        [](const Tensor& y) { return avg_pool2d(y, 2); },
        [](const Tensor& y) { return y - max(y, {1}, keepdims) + sum(y, {2, 3}, keepdims); },
        [](const Tensor& y) {
          return concatenate({y[{Range{}, Range{4, 16}}], flip(y, 3)[{Range{}, Range{0, 4}}]}, 1);
        },
        [](const Tensor& y) { return resize(y, 12, 9, {.mode = Interpolation::nearest}); },
        [](const Tensor& y) {
          const Tensor groups = reshape(y, {2, 4, 4, -1});
          return reshape(groups - min(groups, {2, 3}, keepdims), y.shape());
        },
    };
    for (const Op op : between) {
      const auto network = [&](Device on) {
        const Tensor w = whole_numbers({16, 16, 3, 3}, on);
        return std::vector{
            conv2d(op(conv2d(whole_numbers({2, 16, 8, 8}, on), w, {.padding = 1})), w, {.padding = 1})};
      };
      INFO(dump(network(Device::cpu()).front(), Stage::optimized));
      CHECK(changes_of_layout(network(Device::cpu()).front()) == 2);
      check_against_reference(network);
    }
  }

  TEST_CASE("other ops see the channels first") {
    check_against_reference([](Device on) {
      const Tensor y = conv2d(whole_numbers({2, 16, 8, 7}, on), whole_numbers({24, 16, 3, 3}, on));
      return std::vector{reshape(y, {2, -1}) + 1,
                         sort(y, 1),
                         matmul(y, whole_numbers({5, 9}, on)),
                         swapaxes(reshape(y, {2, 24, -1}), 1, 2),
                         y + whole_numbers({3, 1, 1, 1, 5}, on),
                         sum(y, {0, 2}),
                         cumsum(y, 1),
                         y[1] * swapaxes(y, 0, 1)[{Range{}, 0}]};
    });
  }

  TEST_CASE("a result is appended to an input in place") {
    const auto grow = [](Device on) {
      const Tensor more = conv2d(whole_numbers({1, 16, 8, 8}, on), whole_numbers({16, 16, 3, 3}, on));
      return std::vector{concatenate({dynamic(whole_numbers({99, 16, 6, 6}, on), 0, "frames"), more}, 0)};
    };
    CHECK(occurrences(dump(grow(Device::cpu()).front(), Stage::optimized), "= inherit") == 1);
    check_against_reference(grow);
  }

  TEST_CASE("a layer is two launches with its bias, activation and residual, and packs only once") {
    const Tensor w = whole_numbers({16, 16, 3, 3});
    const Tensor x = whole_numbers({1, 16, 11, 10});
    const auto network = [&] { return residual_block(residual_block(x, w), w); };
    CHECK(changes_of_layout(network()) == 2);
    const Tensor first = network();
    const Tensor second = network();
    CHECK(cost_of(first).launches == 9);
    const Stats again = cost_of(second);
    CHECK(again.launches == 8);
    CHECK(again.library_calls == 0);
  }

  TEST_CASE("a layer of many channels needs no padded copy, and is one launch") {
    const Tensor w = whole_numbers({128, 128, 3, 3});
    const Tensor x = whole_numbers({1, 128, 9, 10});
    const auto layer = [&](const Tensor& y) { return relu(conv2d(y, w, {.padding = 1}) + 1); };
    eval(layer(layer(layer(x))));
    CHECK(cost_of(layer(layer(layer(x)))).launches == 1 + 3);
  }

  TEST_CASE("groups store their result with the channels first, without another launch") {
    const Tensor w = whole_numbers({32, 16, 3, 3});
    const Tensor x = whole_numbers({2, 32, 9, 10});
    eval(conv2d(x, w, {.groups = 2}));
    CHECK(cost_of(conv2d(x, w, {.groups = 2})).launches == 2);
  }

  TEST_CASE("a new batch, height or width needs no compile") {
    const Tensor w = whole_numbers({24, 24, 3, 3});
    std::int64_t compiles = 0;
    for (const Shape& shape : {Shape{2, 24, 5, 6}, Shape{1, 24, 1, 1}, Shape{3, 24, 2, 17},
                               Shape{0, 24, 3, 3}, Shape{1, 24, 15, 13}}) {
      check_against_reference([&](Device on) {
        const Tensor x =
            dynamic(dynamic(dynamic(whole_numbers(shape, on), 0, "batch"), 2, "height"), 3, "width");
        const Tensor y = max_pool2d(residual_block(x, w.to(on)), 3, {.stride = 2, .padding = 1});
        if (on == Device::cpu()) compiles += cost_of(y).compiles;
        return std::vector{y};
      });
    }
    CHECK(compiles == 1);
  }

  TEST_CASE("padding is skipped at any symbolic size") {
    for (const Shape& shape : {Shape{2, 128, 7, 8}, Shape{1, 128, 1, 1}, Shape{3, 128, 1, 2}}) {
      check_against_reference([&](Device on) {
        const Tensor x =
            dynamic(dynamic(dynamic(whole_numbers(shape, on), 0, "batch"), 2, "height"), 3, "width");
        return std::vector{conv2d(x, whole_numbers({9, 128, 3, 3}, on), {.padding = {1, 2}})};
      });
    }
  }

  TEST_CASE("tiles run inside loops, over a batch too") {
    for (const int batch : {1, 5}) {
      check_against_reference([&](Device on) {
        const Tensor w = whole_numbers({8, 8, 3, 3}, on);
        const auto step = [&](const Tensor& state, const Tensor& x) {
          const Tensor next = clip(conv2d(state, w, {.padding = 1}) + x, -2, 2);
          return std::pair{next, conv2d(x, w)};
        };
        const auto [last, all] =
            scan(step, whole_numbers({batch, 8, 8, 9}, on), whole_numbers({3, batch, 8, 8, 9}, on));
        return std::vector{last, all};
      });
    }
  }

  TEST_CASE("gradients have the right values") {
    for (const int groups : {1, 16}) {
      check_against_reference([&](Device on) {
        const auto loss = [&](const std::vector<Tensor>& p) {
          const Tensor y = relu(conv2d(p[0], p[1], {.stride = 2, .padding = 1, .groups = groups}));
          return sum(square(clip(conv2d(y, p[1], {.padding = 1, .groups = groups}), -9, 9)));
        };
        return grad(loss)(
            std::vector{whole_numbers({3, 16, 13, 14}, on), whole_numbers({16, 16 / groups, 3, 3}, on)});
      });
    }
  }

  TEST_CASE("borrowed filters are read afresh on every call") {
    const testing::OnDevice scope(Device::cpu());
    const Tensor images = ones({1, 16, 18, 18});
    std::vector<float> memory(std::size_t{16} * 16 * 3 * 3);
    const Tensor filters = borrow(memory.data(), {16, 16, 3, 3});
    for (const float weight : {1.F, 2.F}) {
      std::ranges::fill(memory, weight);
      CHECK(all(conv2d(images, filters) == 144 * weight).item<bool>());
    }
  }

  TEST_CASE(
      "few channels, little work and a padding far larger than the work are left to a sum over windows") {
    CHECK(tiled_convolutions(conv2d(data({1, 1, 512, 512}), data({1, 1, 5, 5}))) == 0);
    CHECK(tiled_convolutions(conv2d(data({1, 4, 4, 4}), data({4, 4, 3, 3}))) == 0);
    CHECK(tiled_convolutions(
              conv2d(data({1, 64, 3, 3}), data({64, 64, 3, 3}), {.stride = 9999, .padding = 9999})) == 0);
  }
}

}  // namespace
}  // namespace weft::planned

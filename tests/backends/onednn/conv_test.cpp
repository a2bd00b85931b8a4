#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/weft.h>

#include <algorithm>
#include <future>
#include <limits>

#include "backends/onednn/conv.h"
#include "backends/onednn/conv_kernel.h"
#include "tests/backends/mapped_code.h"
#include "tests/support/harness.h"

// These sizes are too large for the interpreter. The oracle is generated code in f64, which the op cases
// compare with it. Inputs are small whole numbers, so every sum is exact in any order.
namespace weft::testing {
namespace {

struct ConvLayer {
  std::string name;
  Sizes images;
  Sizes filters;
  Conv2dOptions options{};
};

Tensor whole_numbers(const Sizes& shape) {
  const Dim count = zeros(shape).size();
  Tensor numbers = reshape(remainder(remainder(arange(count) * 48271, 65521), 7) - 3, shape).to(f32);
  eval(numbers);
  return numbers;
}

// oneDNN claims what is symbolic, however small it is now.
Tensor with_any_sizes(Tensor x) {
  for (int axis = 0; axis < x.rank(); ++axis) x = dynamic(x, axis, "size");
  return x;
}

void check_against_generated(const Tensor& images, const Tensor& filters, const Conv2dOptions& options) {
  const Tensor got = conv2d(images, filters, options);
  reset_stats();
  eval(got);
  CHECK(stats().library_calls == 1);
  CHECK(all(got == conv2d(images.to(f64), filters.to(f64), options)).item<bool>());
  CHECK(stats().library_calls == 1);
}

ir::ConvLayout layout_of(const ConvLayer& layer) {
  const auto& [stride, padding, dilation, groups] = layer.options;
  return {{ir::Slide{stride.height, padding.height, dilation.height},
           ir::Slide{stride.width, padding.width, dilation.width}},
          groups};
}

onednn::ConvTiling tiling_of(const ConvLayer& layer, onednn::SymbolicAxes symbolic) {
  const Tensor result = conv2d(zeros(layer.images), zeros(layer.filters), layer.options);
  return onednn::cut_conv(layout_of(layer), symbolic, layer.images, layer.filters, sizes_of(result));
}

// The library's op by itself, since a plan that was made for symbols may go on to serve any sizes.
std::vector<float> convolve_in_tiles(const Tensor& images, const Tensor& filters, const ConvLayer& layer,
                                     onednn::SymbolicAxes symbolic) {
  const auto extent = [&](int axis) {
    return symbolic[axis] ? ir::Size(ir::make_symbol({})) : ir::Size(layer.images[2 + axis]);
  };
  const ir::Type large_filters{f32, {1024, 1024, 1, 1}};
  const auto op = onednn::claim_conv(layout_of(layer), {f32, {1, 1024, extent(0), extent(1)}}, large_filters);

  const Tensor unknown = conv2d(images, filters, layer.options);
  const Sizes shape = sizes_of(unknown);
  std::vector<float> pixels = images.to_vector<float>();
  std::vector<float> weights = filters.to_vector<float>();
  std::vector<float> result(unknown.size().value(), std::numeric_limits<float>::quiet_NaN());
  const auto view = [](std::vector<float>& elements, const Sizes& extents) {
    return jit::LibraryTensor{{reinterpret_cast<std::byte*>(elements.data())}, extents, {}};
  };
  op->run(std::array{view(pixels, layer.images), view(weights, layer.filters)}, view(result, shape));
  return result;
}

// clang-format off
const std::vector<ConvLayer> real_layers{
  {"ViT patches",        {1, 3, 224, 224},  {768, 3, 16, 16}, {.stride = 16}},
  {"ResNet stem",        {1, 3, 224, 224},  {64, 3, 7, 7},    {.stride = 2, .padding = 3}},
  {"ResNet 1",           {1, 64, 56, 56},   {64, 64, 3, 3},   {.padding = 1}},
  {"ResNet 2 down",      {1, 64, 56, 56},   {128, 64, 3, 3},  {.stride = 2, .padding = 1}},
  {"ResNet 2 shortcut",  {2, 64, 56, 56},   {128, 64, 1, 1},  {.stride = 2}},
  {"ResNet 2",           {1, 128, 28, 28},  {128, 128, 3, 3}, {.padding = 1}},
  {"ResNet 3 down",      {1, 128, 28, 28},  {256, 128, 3, 3}, {.stride = 2, .padding = 1}},
  {"ResNet 3 shortcut",  {2, 128, 28, 28},  {256, 128, 1, 1}, {.stride = 2}},
  {"ResNet 3",           {1, 256, 14, 14},  {256, 256, 3, 3}, {.padding = 1}},
  {"ResNet 4 down",      {1, 256, 14, 14},  {512, 256, 3, 3}, {.stride = 2, .padding = 1}},
  {"ResNet 4 shortcut",  {2, 256, 14, 14},  {512, 256, 1, 1}, {.stride = 2}},
  {"ResNet 4",           {1, 512, 7, 7},    {512, 512, 3, 3}, {.padding = 1}},
  {"depthwise",          {2, 144, 56, 56},  {144, 1, 3, 3},   {.padding = 1, .groups = 144}},
  {"depthwise and wide", {1, 96, 28, 28},   {96, 1, 7, 7},    {.padding = 3, .groups = 96}},
  {"grouped",            {2, 1024, 7, 7},   {1024, 32, 3, 3}, {.padding = 1, .groups = 32}},
  {"dilated",            {1, 96, 33, 33},   {72, 96, 3, 3},   {.padding = 6, .dilation = 6}},
  {"odd channels",       {3, 301, 9, 11},   {131, 301, 3, 2}, {.padding = {1, 0}}},
  {"1-D",                {1, 80, 1, 3000},  {128, 80, 1, 3},  {.padding = {0, 1}}},
  {"1-D and dilated",    {2, 32, 1, 4001},  {32, 32, 1, 2},   {.padding = {0, 256}, .dilation = {1, 256}}},
};
// clang-format on

ConvLayer random_layer(Random& random) {
  const auto pair = [&](std::initializer_list<int> choices) {
    return Pair{random.among(choices), random.among(choices)};  // Braces fix the order of the draws.
  };
  const Pair window = pair({1, 1, 2, 3, 3, 5, 9});
  const Conv2dOptions options{pair({1, 1, 2, 3}), pair({0, 0, 1, 2, 7}), pair({1, 1, 2, 5}),
                              random.among({1, 1, 1, 2, 8})};
  const std::int64_t in = random.among({1, 3, 8, 17, 100 / options.groups});
  const std::int64_t out = random.among({1, 5, 16, 150 / options.groups});
  const auto extent = [&](int length, int padding, int dilation) -> std::int64_t {
    return std::max((length - 1) * dilation + 1 - 2 * padding, 1) + random.among({0, 5, 40, 90, 130});
  };
  const Sizes images{random.between(1, 2), in * options.groups,
                     extent(window.height, options.padding.height, options.dilation.height),
                     extent(window.width, options.padding.width, options.dilation.width)};
  return {"", images, {out * options.groups, in, window.height, window.width}, options};
}

}  // namespace

TEST_SUITE("oneDNN convolution") {
  TEST_CASE("real layers get a fast kernel and the right values") {
    const OnDevice scope(Device::cpu());
    for (const ConvLayer& layer : real_layers) {
      SUBCASE(layer.name.c_str()) {
        check_against_generated(whole_numbers(layer.images), whole_numbers(layer.filters), layer.options);
        for (const bool symbolic : {false, true}) {
          for (const onednn::TileShape& shape : tiling_of(layer, {symbolic, symbolic}).shapes) {
            const std::string name = onednn::ConvKernel::find(shape)->implementation();
            CHECK_MESSAGE(!name.starts_with("ref"), name);
          }
        }
      }
    }
  }

  TEST_CASE("tiles join up whatever the stride and the padding") {
    const OnDevice scope(Device::cpu());
    Random random(1);
    int cut = 0;
    for (int trial = 0; trial < 24; ++trial) {
      const ConvLayer layer = random_layer(random);
      INFO(fmt::format("at {} and {}", layer.images, layer.filters));
      const Tensor images = whole_numbers(layer.images);
      const Tensor filters = whole_numbers(layer.filters);
      const Tensor want = conv2d(with_any_sizes(images).to(f64), with_any_sizes(filters), layer.options);
      for (const bool height : {false, true}) {
        for (const bool width : {false, true})
          CHECK((convolve_in_tiles(images, filters, layer, {height, width}) == want.to_vector<float>()));
      }
      cut += tiling_of(layer, {}).tiles.size() > 1 ? 1 : 0;
    }
    CHECK(cut >= 8);
  }

  TEST_CASE("a new height or width needs no compile or kernel") {
    const OnDevice scope(Device::cpu());
    const Tensor filters = whole_numbers({24, 20, 3, 3});
    const auto check_at = [&](std::int64_t height, std::int64_t width) {
      const Tensor images = dynamic(dynamic(whole_numbers({1, 20, height, width}), 2, "height"), 3, "width");
      check_against_generated(images, filters, {.stride = {2, 1}, .padding = 1});
    };
    const std::int64_t before = cache_usage(Cache::primitives);
    check_at(5, 6);
    const std::int64_t held = cache_usage(Cache::primitives);
    const onednn::ConvCounts first = onednn::conv_counts();
    CHECK(held - before <= 16);
    for (std::int64_t step = 0; step < 40; ++step) check_at(1 + 3 * step, 1 + step * 77 % 250);
    CHECK(cache_usage(Cache::primitives) == held);
    CHECK(onednn::conv_counts().kernels_made == first.kernels_made);
  }

  TEST_CASE("a long stride does not make tiles far larger than the image") {
    const ConvLayer layer{"", {1, 8, 3, 2000}, {8, 8, 1, 1}, {.stride = 1024}};
    for (const onednn::TileShape& shape : tiling_of(layer, {true, true}).shapes)
      CHECK(shape.down.input * shape.across.input <= 1 << 20);
  }

  TEST_CASE("a new batch size needs no compile or kernel or packing") {
    const OnDevice scope(Device::cpu());
    const Tensor filters = whole_numbers({160, 128, 3});
    std::vector<Tensor> batches;
    for (const std::int64_t batch : {1, 2, 3, 8})
      batches.push_back(dynamic(whole_numbers({batch, 128, 43}), 0, "batch"));

    const onednn::ConvCounts before = onednn::conv_counts();
    eval(conv1d(batches.front(), filters, {.padding = 1}));
    const onednn::ConvCounts first = onednn::conv_counts();
    CHECK(first.kernels_made == before.kernels_made + 1);
    CHECK(first.filters_packed == before.filters_packed + 1);

    reset_stats();
    for (const Tensor& signals : batches) eval(conv1d(signals, filters, {.padding = 1}));
    CHECK(stats().compiles == 0);
    CHECK(stats().library_calls == 4);
    CHECK(onednn::conv_counts().kernels_made == first.kernels_made);
    CHECK(onednn::conv_counts().filters_packed == first.filters_packed);
  }

  TEST_CASE("filters that a jitted function captures are packed once") {
    const OnDevice scope(Device::cpu());
    const Tensor filters = whole_numbers({256, 128, 3, 3});
    const auto layer = transforms::jit([&](Tensor x) { return relu(conv2d(x, filters, {.padding = 1})); });
    const Tensor images = whole_numbers({2, 128, 20, 20});
    const std::int64_t before = onednn::conv_counts().filters_packed;
    eval(layer(images));
    const std::int64_t packed = onednn::conv_counts().filters_packed;
    CHECK(packed > before);
    eval(layer(images));
    CHECK(onednn::conv_counts().filters_packed == packed);
  }

  TEST_CASE("borrowed filters are read afresh on every call") {
    const OnDevice scope(Device::cpu());
    const Tensor images = ones({1, 16, 18, 18});
    std::vector<float> memory(std::size_t{16} * 16 * 3 * 3);
    const Tensor filters = borrow(memory.data(), {16, 16, 3, 3});
    reset_stats();
    for (const float weight : {1.F, 2.F}) {
      std::ranges::fill(memory, weight);
      CHECK(all(conv2d(images, filters) == 144 * weight).item<bool>());
    }
    CHECK(stats().library_calls == 2);
  }

  TEST_CASE("threads may share filters and kernels") {
    const OnDevice scope(Device::cpu());
    const Tensor images = whole_numbers({2, 128, 19, 19});
    const Tensor filters = whole_numbers({192, 128, 3, 3});
    const auto convolve = [&] { return conv2d(images, filters, {.padding = 1}).to_vector<float>(); };
    std::vector<std::future<std::vector<float>>> results(4);
    for (auto& result : results) result = std::async(std::launch::async, convolve);
    const auto want = conv2d(images.to(f64), filters, {.padding = 1}).to_vector<float>();
    for (auto& result : results) CHECK((result.get() == want));
  }

  TEST_CASE("the least recently used kernels are dropped and their code is freed") {
    const auto kernel_for = [](std::int64_t length) {
      const Sizes signal{1, 8, 1, length};
      return onednn::ConvKernel::find(
          onednn::cut_conv({}, {}, signal, Sizes{8, 8, 1, 1}, signal).shapes.front());
    };
    const std::int64_t limit = cache_limit(Cache::primitives);
    kernel_for(1);
    set_cache_limit(Cache::primitives, 0);
    CHECK(cache_usage(Cache::primitives) == 0);
    const std::int64_t code = mapped_code_bytes();

    set_cache_limit(Cache::primitives, 8);
    const std::weak_ptr forgotten = kernel_for(1);
    const std::weak_ptr favourite = kernel_for(2);
    for (std::int64_t i = 0; i < 8; ++i) {
      kernel_for(3 + i);
      kernel_for(2);
    }
    CHECK(cache_usage(Cache::primitives) == 8);
    CHECK(forgotten.expired());
    CHECK(!favourite.expired());
    CHECK(mapped_code_bytes() > code);

    set_cache_limit(Cache::primitives, 0);
    CHECK(mapped_code_bytes() == code);
    const OnDevice scope(Device::cpu());
    check_against_generated(whole_numbers({1, 16, 18, 18}), whole_numbers({16, 16, 3, 3}), {});
    CHECK(cache_usage(Cache::primitives) == 0);
    set_cache_limit(Cache::primitives, limit);
  }

  TEST_CASE("the plan shows which convolutions oneDNN takes") {
    const OnDevice scope(Device::cpu());
    const auto claims = [](const Shape& images, const Shape& filters, DType dtype) {
      return dump(conv2d(ones(images, dtype), ones(filters, dtype)), Stage::plan).find("onednn.conv") !=
             std::string::npos;
    };
    CHECK(claims({1, 16, 32, 32}, {16, 16, 3, 3}, f32));
    CHECK(claims({1, 16, 32, 32}, {16, 16, 3, 3}, bf16));
    CHECK(!claims({1, 16, 32, 32}, {16, 16, 3, 3}, i32));
    CHECK(!claims({1000, 4, 4, 4}, {4, 4, 3, 3}, f32));
    CHECK(!claims({1, 1, 512, 512}, {1, 1, 5, 5}, f32));
  }
}

}  // namespace weft::testing

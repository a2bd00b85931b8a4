// A window larger than its image: its values, and the memory that it takes.
#include "check.h"
#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

Tensor framed(const Tensor& x, int before, int after, float value) {
  return pad(pad(x, 2, before, after, value), 3, before, after, value);
}

Tensor image(int height, int width, bool marked) {
  const Tensor x = whole_numbers({1, 2, height, width});
  return marked ? dynamic(dynamic(x, 2, "height"), 3, "width") : x;
}

// The two have the same values and gradients.
template <class Trimmed, class Whole>
void check_alike(const Tensor& x, const Trimmed& trimmed, const Whole& whole) {
  const auto with_gradient = [&](const auto& op) {
    return concatenate(
        {flatten(op(x)), flatten(grad([&](const Tensor& at) { return sum(square(op(at))); })(x))});
  };
  REQUIRE(trimmed(x).shape() == whole(x).shape());
  expect(with_gradient(trimmed), with_gradient(whole).template to_vector<double>(), 1e-5);
}

TEST_CASE("a large window gives what it does on an image that is padded beforehand") {
  using T = const Tensor&;
  for (const bool marked : {false, true}) {
    for (const auto& [height, width] : {std::pair{1, 5}, {4, 23}}) {
      const Tensor x = image(height, width, marked);
      check_alike(
          x, [](T at) { return max_pool2d(at, 21, {.stride = 2, .padding = 10}); },
          [](T at) { return max_pool2d(framed(at, 10, 10, -9), 21, {.stride = 2}); });
      check_alike(
          x, [](T at) { return avg_pool2d(at, 30, {.ceil_mode = true}); },
          [](T at) { return mean(at, {2, 3}, keepdims); });
      const Tensor filters = whole_numbers({3, 2, 11, 11});
      check_alike(
          x, [&](T at) { return conv2d(at, filters, {.stride = 3, .padding = 11, .dilation = 2}); },
          [&](T at) { return conv2d(framed(at, 11, 11, 0), filters, {.stride = 3, .dilation = 2}); });
    }
  }
}

TEST_CASE("a large window and its gradient take the memory of the image") {
  const auto peak = [](const Tensor& x, int window) {
    const Tensor filters = data({2, 2, window, window});
    const auto loss = [&](const Tensor& at) {
      return sum(square(avg_pool2d(at, window, {.ceil_mode = true}))) +
             sum(max_pool2d(at, window, {.stride = 1, .padding = window / 2})) +
             sum(square(conv2d(at, filters, {.padding = window / 2})));
    };
    const Tensor gradient = grad(loss)(x);
    reset_stats();
    const auto before = stats().peak_bytes;
    eval(gradient);
    return stats().peak_bytes - before;
  };
  for (const bool marked : {false, true})
    CHECK(peak(image(7, 7, marked), 201) <= 2 * peak(image(7, 7, marked), 21));
}

TEST_CASE("taps that are dilated past the image take no padding") {
  const Tensor filters = whole_numbers({2, 1, 3, 3});
  for (const bool marked : {false, true}) {
    const Tensor x = image(7, 7, marked);
    const Tensor y = conv2d(x, filters, {.padding = 300, .dilation = 300, .groups = 2});
    CHECK(occurrences(dump(y, Stage::optimized), "607") == 0);
    CHECK(cost_of(y).peak_bytes < 10000);
    expect(y, (x * reshape(filters[{ellipsis, 1, 1}], {2, 1, 1})).to_vector<double>());
  }
}

TEST_CASE("one compile serves images that are smaller and larger than the window") {
  const auto pooled = [](int side) {
    return max_pool2d(image(side, side + 1, true), 41, {.stride = 1, .padding = 20});
  };
  eval(pooled(30));
  for (const int side : {2, 20, 50}) CHECK(cost_of(pooled(side)).compiles == 0);
}

}  // namespace
}  // namespace weft::planned

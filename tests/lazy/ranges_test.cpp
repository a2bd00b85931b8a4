// Results that fit their type, from operands whose sums, squares or products do not.
#include <numbers>

#include "relative.h"

namespace {

using namespace weft;
using T = const Tensor&;

// A type, a size within it, and how closely its results agree.
struct Extreme {
  DType dtype;
  double size;
  double tolerance;

  [[nodiscard]] Tensor times(const std::vector<double>& factors) const {
    return (tensor(factors) * size).to(dtype);
  }
};

const std::vector<Extreme> extremes{{f32, 0x1p126, 1e-6},   {f32, 0x1p68, 1e-6},    {f32, 0x1p-100, 1e-6},
                                    {f64, 0x1p1022, 1e-14}, {f64, 0x1p520, 1e-14},  {f64, 0x1p-900, 1e-14},
                                    {bf16, 0x1p126, 8e-3},  {bf16, 0x1p-100, 8e-3}, {f16, 0x1p12, 1e-3}};

Tensor plain_layer_norm(T x, double epsilon) {
  return layer_norm(x, ones({x.shape(-1)}, x.dtype()), zeros({x.shape(-1)}, x.dtype()), epsilon);
}

}  // namespace

TEST_SUITE("ranges") {
  TEST_CASE("means, deviations and norms hold at both ends of each type") {
    for (const Extreme& e : extremes) {
      INFO(e.size);
      const Tensor x = e.times({3, 3, -1, 3});
      const double root3 = std::numbers::sqrt3;
      const double root7 = std::sqrt(7.);
      expect_relative(mean(x), {2 * e.size}, 0);
      expect_relative(avg_pool2d(reshape(x, {1, 2, 2}), 2), {2 * e.size}, 0);
      expect_relative(stddev(x), {root3 * e.size}, e.tolerance);
      expect_relative(var(e.times({3, 3, 3})), {0}, 0);
      expect_relative(slope([](T v) { return stddev(v); }, x),
                      {root3 / 12, root3 / 12, -root3 / 4, root3 / 12}, e.tolerance);
      for (const Tensor& row : {x, dynamic(x, 0, "n")})
        expect_relative(plain_layer_norm(row, 0), {1 / root3, 1 / root3, -root3, 1 / root3}, e.tolerance);
      expect_relative(rms_norm(x, ones({4}, e.dtype), 0), {3 / root7, 3 / root7, -1 / root7, 3 / root7},
                      e.tolerance);
      expect(plain_layer_norm(e.times({3, 3, 3}), 1e-5), {0, 0, 0});
      expect(slope([](T v) { return plain_layer_norm(v, 0)[0]; }, x).to(f64) * e.size,
             {2 / root3 / 3, -1 / root3 / 3, 0, -1 / root3 / 3}, 4 * e.tolerance);
    }
  }

  TEST_CASE("a norm scales each row by itself") {
    const Tensor rows = tensor({{-3e20f, 3e20f}, {1.f, 3.f}, {-1e-30f, 1e-30f}});
    expect_relative(plain_layer_norm(rows, 1e-10), {-1, 1, -1, 1, -1e-25, 1e-25}, 1e-6);
    expect_relative(plain_layer_norm(tensor({-1e-15f, 1e-15f}), 3e-30), {-0.5, 0.5}, 1e-6);
    expect_relative(stddev(rows, 1), {3e20, 1, 1e-30}, 1e-6);
  }

  TEST_CASE("a variance fits where its sum of squares does not") {
    expect_relative(var(tensor({-1.5e19f, 1.5e19f, -1.5e19f, 1.5e19f})), {2.25e38}, 1e-6);
    const Tensor x = tensor({-1.2e154, 1.2e154});
    expect_relative(var(x), {1.44e308}, 1e-15);
    expect_relative(slope([](T v) { return var(v); }, x), {-1.2e154, 1.2e154}, 1e-15);
    expect_relative(mean(tensor({5e-324, 5e-324})), {5e-324}, 0);
    expect(mean(tensor({1., static_cast<double>(inf)})), {inf});
  }

  TEST_CASE("a product of f32 may leave the range on its way") {
    expect_relative(prod(tensor({1e30f, 1e30f, 1e-30f, 1e-30f})), {1}, 1e-6);
  }

  TEST_CASE("a determinant holds whatever the scale of its rows and pivots") {
    for (const auto& [dtype, size] : {std::pair{f32, 0x1p100}, {f64, 0x1p1000}}) {
      const Tensor pivots = tensor({size, size, 3 / size, 1 / size}).to(dtype);
      expect(det(diag(pivots)), {3});
      expect(det(diag(repeat(pivots, 10, 0))), {59049});
      const Tensor rows = tensor({{size, size}, {1 / size, 3 / size}}).to(dtype);
      expect(det(rows), {2});
      expect(det(transpose(rows)), {2});
      expect(slogdet(rows).second, {std::numbers::ln2}, 1e-6);
    }
    expect(slogdet(tensor({{3e38f, 3e38f}, {-3e38f, 3e38f}})).second, {std::log(18e76)}, 1e-6);
    expect(slogdet(tensor({{1e308, 1e308}, {-1e308, 1e308}})).second,
           {std::numbers::ln2 + 2 * std::log(1e308)}, 1e-14);
  }

  TEST_CASE("activations hold far from 0") {
    expect_relative(silu(tensor(-90.f)), {-90 * std::exp(-90.)}, 1e-6);
    expect_relative(silu(tensor(-712.)), {-712 * std::exp(-356.) * std::exp(-356.)}, 1e-14);
    const Tensor x = tensor({-3e38f, -1e20f, 1e20f, 3e38f});
    for (const auto f : {gelu_tanh, gelu, silu, softplus}) {
      expect_relative(f(x), {0, 0, 1e20, 3e38}, 1e-6);
      expect(slope(f, x), {0, 0, 1, 1});
      expect(slope([&](T v) { return slope(f, v); }, x), {0, 0, 0, 0});
    }
  }

  TEST_CASE("sums and products of u64 are u64") {
    const Tensor x = tensor({std::uint64_t{1} << 63, std::uint64_t{1}});
    CHECK(sum(x).item<std::uint64_t>() == (std::uint64_t{1} << 63) + 1);
    CHECK(sum(x).dtype() == u64);
    CHECK(prod(x).dtype() == u64);
    expect(sum(x) > 0, {1});
  }

  TEST_CASE("a mean of integers rounds only at the end") {
    constexpr std::int64_t large = std::int64_t{1} << 62;
    expect(mean(tensor({large + 1, -large})), {0.5});
    expect(mean(tensor({large, large, large})), {0x1p62});
    expect(mean(tensor({std::int64_t{-1}, std::int64_t{-2}})), {-1.5});
    expect(mean(tensor({std::uint64_t{1} << 63, std::uint64_t{1} << 63})), {0x1p63});
    expect(var(tensor({large + 1, large + 3})), {1});
    expect(stddev(tensor({-large, large})), {0x1p62});
    expect(avg_pool2d(tensor({{{2'000'000'001, -2'000'000'000}}}), {1, 2}), {0.5});
  }

  TEST_CASE("the mean and the product of a segment fit where their partial results do not") {
    for (const Extreme& e : extremes) {
      INFO(e.size);
      const Tensor x = e.times({3, 3, -1, 3, 1});
      expect_relative(segment_reduce(x, tensor({0, 0, 0, 0, 1}), 2, Reduce::mean), {2 * e.size, e.size}, 0);
    }
    const Tensor beside_large = tensor({3e38f, 3e38f, 0x1p-149f, inf});
    expect_relative(segment_reduce(beside_large, tensor({0, 0, 1, 2}), 3, Reduce::mean),
                    {3e38f, 0x1p-149, inf}, 0);
    const Tensor factors = tensor({1e30f, 1e30f, 1e-30f, 1e-30f});
    for (const Tensor& x : {factors, flip(factors, 0)})
      expect_relative(segment_reduce(x, tensor({0, 0, 0, 0}), 1, Reduce::prod), {1}, 1e-6);
  }
}

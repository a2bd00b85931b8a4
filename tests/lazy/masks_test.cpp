// What has a weight of 0 does not reach a result, even if it is not finite.
#include "relative.h"

namespace {

using namespace weft;
using T = const Tensor&;

Tensor samples(const Shape& shape, int seed) { return rng::normal(rng::key(seed), shape); }

// `x` with `value` in its rows from `first` on.
Tensor spoilt(T x, int first, float value) {
  return where(unsqueeze(arange(x.shape(-2)), 1) < first, x, value);
}

void expect_same(T got, T want, std::source_location caller = std::source_location::current()) {
  expect(got, want.to_vector<double>(), 1e-5, caller);
}

}  // namespace

TEST_SUITE("masks") {
  TEST_CASE("an unfilled cache reaches neither attention nor its derivatives") {
    constexpr int filled = 25;
    const std::vector clean{samples({2, 30, 16}, 1), samples({2, 40, 16}, 2), samples({2, 40, 16}, 3)};
    const Tensor is_filled = arange(40) < filled;
    const Tensor pairs = is_filled & (samples({30, 40}, 4) > -1);
    for (const AttentionOptions& options :
         std::vector<AttentionOptions>{{.mask = is_filled},
                                       {.mask = is_filled, .causal = true},
                                       {.mask = pairs},
                                       {.mask = where(pairs, 0.5f, -inf), .causal = true}}) {
      const auto attend = [&](const std::vector<Tensor>& x) { return attention(x[0], x[1], x[2], options); };
      const auto gradient = grad([&](const std::vector<Tensor>& x) { return sum(square(attend(x))); });
      for (const float junk : {not_a_number, inf}) {
        const std::vector cache{clean[0], spoilt(clean[1], filled, junk), spoilt(clean[2], filled, junk)};
        expect_same(attend(cache), attend(clean));
        expect_same(concatenate(gradient(cache), 1), concatenate(gradient(clean), 1));
        expect_same(jvp(attend, cache, cache).second, jvp(attend, clean, clean).second);
      }
    }
  }

  TEST_CASE("a value reaches only the queries that attend to it, in its own column") {
    const Tensor flat = zeros({3, 1});
    const Tensor values =
        tensor({{1.f, 1.f, 1.f, 1.f}, {3.f, inf, 3.f, inf}, {not_a_number, -inf, 5.f, 0.f}});
    const Tensor earlier = tril(ones({3, 3}, bool_));
    for (const AttentionOptions& options : std::vector<AttentionOptions>{
             {.causal = true}, {.mask = earlier}, {.mask = where(earlier, 0.f, -inf)}}) {
      const std::vector<double> want{1, 1, 1, 1, 2, inf, 2, inf, not_a_number, not_a_number, 3, inf};
      expect(attention(flat, flat, values, options), want, 1e-6);
      const auto step = [&](T count, T v) { return std::pair{count + 1, attention(flat, flat, v, options)}; };
      expect(scan(step, zeros({}), stack({ones({3, 4}), values})).second[1], want, 1e-6);
      const Tensor keys = tensor({{0.f}, {2.f}, {not_a_number}});
      const Tensor steps = tensor({{1.f}, {3.f}, {not_a_number}});
      expect(slope([&](T q) { return attention(q, keys, steps, options); }, flat), {0, 1, not_a_number},
             1e-6);
      expect(slope([&](T q) { return attention(q, nan_to_num(keys), steps, options); }, flat),
             {0, 1, not_a_number}, 1e-6);
    }
  }

  TEST_CASE("a tap of weight zero is not read") {
    const Tensor image = tensor({{1.f, 2.f}, {not_a_number, inf}});
    expect(resize(image, 2, 4, {.mode = Interpolation::bilinear})[0], {1, 1.25, 1.75, 2}, 1e-6);
    expect(resize(image, 2, 2, {.mode = Interpolation::bicubic}), {1, 2, not_a_number, inf});
  }

  TEST_CASE("a value that a query does not attend to is not in its derivatives") {
    const auto first_query = [](T x) {
      const Tensor flat = ones({x.shape(0), 1});
      return attention(flat, flat, sqrt(x), {.causal = true})[0];
    };
    const Tensor x = tensor({{4.f}, {0.f}});
    expect(slope(first_query, x), {0.25, 0});
    expect(jvp(first_query, x, ones_like(x)).second, {0.25});
    const Tensor large = spoilt(full({40, 16}, 4.f), 1, 0);
    expect_same(slope(first_query, large), large / 16);
  }

  TEST_CASE("the dropped rows of a Cholesky factor are not in its derivatives") {
    const auto corner = [](T x) { return cholesky(x)[{0, 0}]; };
    for (const Tensor& x :
         {tensor({{4.f, 0.f}, {not_a_number, not_a_number}}), tensor({{4.f, 0.f}, {1.f, -4.f}})}) {
      expect(slope(corner, x), {0.25, 0, 0, 0});
      expect(jvp(corner, x, x).second, {1});
      expect(slope([&](T v) { return corner(v * v); }, x), {1, 0, 0, 0});
      expect(slope([](T v) { return cholesky(v)[{1, 1}]; }, x)[1], {not_a_number, not_a_number});
    }
    expect(slope([](T v) { return cholesky(v)[{1, 0}]; }, tensor({{4.f, 0.f}, {1.f, -4.f}})),
           {-0.0625, 0, 0.5, 0});
    for (const int side : {2, 20}) {
      const Tensor gradient = slope([&](T v) { return corner(sqrt(v)); }, eye(side));
      expect(gradient[{0, 0}], {0.25});
      expect(sum(abs(gradient)), {0.25});
    }
  }
}

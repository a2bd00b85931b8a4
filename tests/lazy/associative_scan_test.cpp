#include <string>
#include <utility>
#include <vector>

#include "tests/lazy/blame.h"
#include "tests/support/check.h"

using namespace weft;

namespace {

using AffineMap = std::pair<Tensor, Tensor>;

constexpr CombineMode combine_modes[] = {CombineMode::automatic, CombineMode::pointwise,
                                         CombineMode::generic};
constexpr AssociativeScanOptions by_elements{.combine_mode = CombineMode::pointwise};

AffineMap then_apply(const AffineMap& p, const AffineMap& q) {
  return {p.first * q.first, q.first * p.second + q.second};
}
Tensor sum_of_two(const Tensor& a, const Tensor& b) { return a + b; }
Tensor matrix_product(const Tensor& a, const Tensor& b) { return matmul(a, b); }

}  // namespace

TEST_SUITE("associative_scan") {
  TEST_CASE("every mode and direction gives what JAX does") {
    const Tensor affine = load(WEFT_TEST_DATA "/scans/affine.npy");
    const Tensor matrices = load(WEFT_TEST_DATA "/scans/matmul.npy");
    for (const CombineMode mode : combine_modes) {
      for (const bool reverse : {false, true}) {
        const int stored = reverse ? 2 : 1;
        const auto [factor, offset] =
            associative_scan(then_apply, AffineMap{affine[0][0], affine[0][1]}, {0, reverse, mode});
        expect(stack({factor, offset}), affine[stored].to_vector<double>(), 1e-12);
        if (mode == CombineMode::pointwise) continue;
        expect(associative_scan(matrix_product, matrices[0], {0, reverse, mode}),
               matrices[stored].to_vector<double>(), 1e-12);
      }
    }
  }

  TEST_CASE("leaves differ in shape and type, and the combine captures") {
    const Tensor limit = tensor(10.F) + 2;
    const auto combine = [&](const AffineMap& p, const AffineMap& q) {
      return AffineMap{p.first | q.first, where(q.first, q.second, minimum(p.second + q.second, limit))};
    };
    const AffineMap xs{tensor({0, 0, 1, 0}).to(bool_), tensor({{1.F, 2.F, 3.F, 4.F}, {8.F, 8.F, 8.F, 1.F}})};
    for (const CombineMode mode : combine_modes) {
      const auto [restarted, totals] = associative_scan(combine, xs, {.axis = -1, .combine_mode = mode});
      expect(restarted, {0, 0, 1, 1});
      expect(totals, {1, 3, 3, 7, 8, 12, 8, 9});
    }
  }

  TEST_CASE("a pointwise combine may use any op on its single elements") {
    const Tensor table = tensor({0, 1, 2, 1, 2, 0, 2, 0, 1});
    const auto add_modulo_3 = [&](const Tensor& a, const Tensor& b) {
      return take(table, sum(stack({3 * a, b})));
    };
    expect(associative_scan(add_modulo_3, tensor({{1, 2}, {1, 2}, {1, 0}}), by_elements), {1, 2, 2, 1, 0, 1});
    expect(associative_scan(add_modulo_3, tensor({2, 2, 2}), by_elements), {2, 1, 0});
  }

  TEST_CASE("a combine may solve and reduce") {
    const auto harmonic = [](const Tensor& a, const Tensor& b) { return matmul(a, solve(a + b, b)); };
    expect(associative_scan(harmonic, broadcast_to(6 * eye(2), {3, 2, 2})),
           {6, 0, 0, 6, 3, 0, 0, 3, 2, 0, 0, 2}, 1e-6);
    const auto heavier = [](const Tensor& a, const Tensor& b) { return where(sum(b) > sum(a), b, a); };
    expect(associative_scan(heavier, tensor({{1, 2}, {3, 0}, {0, 4}})), {1, 2, 1, 2, 0, 4});
  }

  TEST_CASE("a combine that can fail sees only real operands") {
    const auto checked = [](const Tensor& a, const Tensor& b) { return b + floor_divide(0, a); };
    expect(associative_scan(checked, tensor({3, 4, 0})), {3, 4, 0});
    CHECK_THROWS_AS(eval(associative_scan(checked, tensor({3, 0, 4}))), Error);
  }

  TEST_CASE("one compile serves every length") {
    const auto count = jit([](const Tensor& x) { return associative_scan(sum_of_two, x); });
    reset_stats();
    for (const int n : {1, 0, 2, 5000, 1}) {
      std::vector<double> wanted(n);
      for (int i = 0; i < n; ++i) wanted[i] = i + 1;
      expect(count(dynamic(tensor(std::vector<float>(n, 1), {n}), 0, "n")), wanted);
    }
    CHECK_COUNT(stats().compiles == 1);
  }

  TEST_CASE("it is one node, which names both operands") {
    const std::string text = dump(associative_scan(sum_of_two, tensor({1, 2, 3}), {.reverse = true}));
    CHECK(text.find("associative_scan reverse axes=[0] left(%2 = %0) right(%3 = %0)") != std::string::npos);
  }

  TEST_CASE("floats total in f64") {
    expect(cumsum(tensor({16777216.F, 1.F, 1.F, 1.F, 1.F}), 0)[-1], {16777220});
    expect(cumprod(tensor({0x1p100F, 0x1p100F, 0x1p-100F}), 0), {0x1p100, inf, 0x1p100});
    expect(logcumsumexp(tensor({-inf, -inf, 1000.F, 1000.F}), 0), {-inf, -inf, 1000, 1000.693147}, 1e-7);
  }

  TEST_CASE("errors name the leaf") {
    const std::string op = "associative_scan";
    const AffineMap uneven{ones({3}), ones({4})};
    const Tensor x = ones({3, 2});
    const auto widen = [](const Tensor& a, const Tensor& b) { return stack({a, b}); };
    const auto compare = [](const Tensor& a, const Tensor& b) { return a < b; };
    expect_blame<ShapeError>([&] { associative_scan(then_apply, uneven); }, op, "xs.0 has 3 steps but xs.1");
    expect_blame<ShapeError>([&] { associative_scan(sum_of_two, x, {.axis = 2}); }, op, "has no axis 2");
    expect_blame<ShapeError>([&] { associative_scan(widen, x); }, op, "as f32[2] but leaves as f32[2,2]");
    expect_blame<ShapeError>([&] { associative_scan(widen, x, by_elements); }, op, "as f32[] but leaves");
    expect_blame<TypeError>([&] { associative_scan(compare, x); }, op, "must keep its type");
    const auto keep_left = [](const std::vector<Tensor>& a, const std::vector<Tensor>&) { return a; };
    expect_blame<ValueError>([&] { associative_scan(keep_left, std::vector<Tensor>()); }, op, "no tensor");
    expect_blame<ShapeError>([&] { cumsum(x, 2); }, "cumsum", "axis");
  }
}

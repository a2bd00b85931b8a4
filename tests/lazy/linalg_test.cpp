#include <functional>
#include <sstream>
#include <tuple>

#include "check.h"
#include "tests/lazy/blame.h"
#include "tests/support/harness.h"

using namespace weft;

namespace {

// Normal numbers as data, so that the matrices have no structure and need their pivots.
Tensor random_matrices(const Shape& shape, DType dtype, std::uint64_t seed = 1) {
  const Tensor numbers = rng::normal(rng::key(seed), shape, dtype);
  eval(numbers);
  return numbers;
}

// Checks that a x = b as a stable method leaves it: to within rounding of the terms, whatever a's condition.
void expect_solution(const Tensor& a, const Tensor& x, const Tensor& b) {
  const double unit = x.dtype() == f64 ? 0x1p-53 : 0x1p-24;
  const Tensor residue = abs(matmul(a.to(f64), x.to(f64)) - b);
  const Tensor scale = max(matmul(abs(a), abs(x)), -2, keepdims);
  CHECK(max(residue / scale).item<double>() <= 4 * unit * static_cast<double>(a.shape(-1).value()));
}

bool is_all_finite(const Tensor& x) { return all(isfinite(x)).item<bool>(); }

// Runs `check` on `a` as it is, and with its side marked, which takes the other form of each algorithm.
void in_both_forms(const Tensor& a, const std::function<void(const Tensor&)>& check) {
  check(a);
  check(dynamic(dynamic(a, -1, "n"), -2, "n"));
}

}  // namespace

TEST_SUITE("linear algebra") {
  TEST_CASE("general matrices are solved, inverted and factorised stably") {
    for (const DType dtype : {f32, f64}) {
      for (const int n : {2, 3, 8, 9, 50}) {
        INFO(dtype, " with a side of ", n);
        const Tensor a = random_matrices({5, n, n}, dtype);
        const Tensor b = random_matrices({5, n, 2}, dtype, 2);
        const Tensor covariance = matmul(a, matrix_transpose(a)) + eye(n);
        const Tensor l = cholesky(covariance);
        const std::vector results{solve(a, b), inv(a), solve_triangular(l, b, {.lower = true}),
                                  slogdet(covariance).second, l};
        // Otherwise the side would become a symbol after the second.
        std::ignore = testing::FreshCache().evaluate(results);
        expect_solution(a, results[0], b);
        expect_solution(a, results[1], eye(n));
        expect_solution(l, results[2], b);
        expect_solution(l, matrix_transpose(l), covariance);
        expect(all(triu(l, 1) == 0), {1});
        const Tensor from_factor = 2 * sum(log(diagonal(l, 0, -2, -1)), -1);
        expect(results[3], from_factor.to_vector<double>(), dtype == f64 ? 1e-12 : 1e-5);
      }
    }
  }

  TEST_CASE("a tiny or zero pivot is passed over") {
    in_both_forms(tensor({{1e-20f, 1.f}, {1.f, 1.f}}),
                  [](const Tensor& a) { expect(solve(a, tensor({1.f, 2.f})), {1, 1}); });
    in_both_forms(tensor({{0, 0, 2}, {4, 0, 0}, {0, -1, 0}}), [](const Tensor& a) {
      expect(inv(a), {0, 0.25, 0, 0, 0, -1, 0.5, 0, 0});
      expect(det(a), {-8});
      expect(det(flip(a, 0)), {8});
      expect(slogdet(a).first, {-1});
    });
  }

  TEST_CASE("a right side of rank 1 is a vector, and batches broadcast") {
    const Tensor a = reshape(tensor({2.f, 4.f}), {2, 1, 1}) * eye(2);
    CHECK(solve(a, ones({2})).shape() == Shape{2, 2});
    expect(solve(a, tensor({8, 4})), {4, 2, 2, 1});
    expect(solve(a, tensor({{8, 4}, {0, 16}})), {4, 2, 0, 8, 2, 1, 0, 4});
    expect(solve(a[0], reshape(arange(4) * 2, {2, 2, 1})), {0, 1, 2, 3});
    CHECK(solve_triangular(a, ones({3, 1, 2, 5})).shape() == Shape{3, 2, 2, 5});
  }

  TEST_CASE("only the named triangle is read") {
    in_both_forms(tensor({{4.f, not_a_number}, {2.f, 10.f}}), [](const Tensor& a) {
      expect(cholesky(a), {2, 0, 1, 3});
      expect(solve_triangular(a, tensor({4, 22}), {.lower = true}), {1, 2});
      expect(solve_triangular(transpose(a), tensor({8, 20})), {1, 2});
      const Tensor no_diagonal = where(eye(2), inf, a);
      expect(solve_triangular(no_diagonal, tensor({1, 5}), {.lower = true, .unit_diagonal = true}), {1, 3});
    });
  }

  TEST_CASE("a singular matrix gives NaN or infinity, and leaves the rest of its batch alone") {
    const Tensor singular = stack({tensor({{1, 2, 4}, {2, 4, 8}, {1, 0, 1}}), zeros({3, 3}),
                                   tensor({{0, 1, 2}, {0, 2, 1}, {0, 4, 4}})});
    in_both_forms(concatenate({singular, unsqueeze(eye(3), 0)}), [](const Tensor& a) {
      expect(all(isfinite(solve(a, ones({3}))), -1), {0, 0, 0, 1});
      expect(all(isfinite(inv(a)), {-2, -1}), {0, 0, 0, 1});
      expect(all(isfinite(cholesky(a)), {-2, -1}), {0, 0, 0, 1});
      expect(det(a), {0, 0, 0, 1});
      const auto [sign, logarithm] = slogdet(a);
      expect(sign, {0, 0, 0, 1});
      expect(logarithm, {-inf, -inf, -inf, 0});
    });
    in_both_forms(tensor({{1, 1}, {0, 0}}),
                  [](const Tensor& a) { CHECK_FALSE(is_all_finite(solve_triangular(a, ones({2})))); });
    in_both_forms(ones({2, 2}), [](const Tensor& a) { expect(cholesky(a), {1, 0, 1, not_a_number}); });
  }

  TEST_CASE("NaN anywhere reaches the result") {
    for (int place = 0; place < 9; ++place) {
      const Tensor is_bad = reshape(arange(9), {3, 3}) == tensor(std::vector{place});
      in_both_forms(where(is_bad, not_a_number, eye(3)), [](const Tensor& a) {
        expect(stack({det(a), slogdet(a).first, sum(solve(a, ones({3})))}),
               std::vector<double>(3, not_a_number));
      });
    }
  }

  TEST_CASE("slogdet goes beyond the range of det") {
    const Tensor a = eye(21) * -1e30f;
    expect(det(a), {-inf});
    expect(slogdet(a).first, {-1});
    expect(slogdet(a).second, {21 * std::log(1e30)}, 1e-6);
  }

  TEST_CASE("a side of 0 works") {
    in_both_forms(ones({2, 0, 0}), [](const Tensor& a) {
      expect(det(a), {1, 1});
      expect(stack({slogdet(a).first, slogdet(a).second}), {1, 1, 0, 0});
      for (const Tensor& empty :
           {inv(a), cholesky(a), solve(a, ones({0, 3})), solve_triangular(a, ones({0}))})
        expect(empty, {});
    });
  }

  TEST_CASE("types promote to floats, and the half types round once") {
    CHECK(inv(eye(2, i64)).dtype() == f32);
    CHECK(solve(eye(2, f32), ones({2}, f64)).dtype() == f64);
    const Tensor x = solve(tensor({{3, 1}, {1, 2}}).to(bf16), ones({2}, bf16));
    CHECK(x.dtype() == bf16);
    expect(x, tensor({0.2, 0.4}).to(bf16).to_vector<double>());
  }

  TEST_CASE("in a loop, small ones compile with it") {
    const Tensor a = tensor({{4.0, 2.0}, {2.0, 10.0}});
    const auto step = [&](const Tensor& p, const Tensor&) {
      const Tensor l = cholesky(p);
      return inv(solve(matmul(l, transpose(l)), eye(2))) * (det(p) / 36);
    };
    reset_stats();
    expect(fold(step, a, arange(3)), {4, 2, 2, 10}, 1e-12);
    CHECK_COUNT(stats().launches <= 2);
  }

  TEST_CASE("shapes that do not fit are named") {
    const Tensor wide = ones({2, 3});
    const std::string square = "needs square matrices, but got f32[2,3]";
    expect_blame<ShapeError>([&] { inv(wide); }, "inv", square);
    expect_blame<ShapeError>([&] { det(wide); }, "det", square);
    expect_blame<ShapeError>([&] { slogdet(wide); }, "slogdet", square);
    expect_blame<ShapeError>([&] { cholesky(ones({3})); }, "cholesky", "but got f32[3]");
    expect_blame<ShapeError>([&] { solve(wide, ones({2})); }, "solve", square);
    expect_blame<ShapeError>([&] { solve(eye(3), wide); }, "solve", "f32[3,3] and the right side f32[2,3]");
    expect_blame<ShapeError>([&] { solve_triangular(eye(3), ones({})); }, "solve_triangular",
                             "rank 1 or more");
    expect_blame<ShapeError>([&] { solve(ones({2, 1, 1}), ones({3, 1, 1})); }, "solve", "batch axes");
    expect_blame<ShapeError>([&] { outer(wide, ones({})); }, "outer", "rank 1 or more");
    expect_blame<ShapeError>([&] { trace(ones({3})); }, "trace", "rank 2 or more");
  }
}

TEST_SUITE("einsum") {
  TEST_CASE("an implicit output is the ellipsis and then the single letters in order") {
    const Tensor x = reshape(arange(6), {1, 2, 3});
    CHECK(einsum("cBa", x).shape() == Shape{2, 3, 1});
    CHECK(einsum("b...", x).shape() == Shape{2, 3, 1});
    expect(einsum(" i j , j ", x[0], x[{0, 0}]), {5, 14});
    expect(einsum(std::string(",,"), tensor(2), tensor(3), tensor(4)), {24});
  }

  TEST_CASE("an axis of length 1 broadcasts, and a marked one is not fixed by being 1 first") {
    expect(einsum("ij,ij->i", tensor({{2}, {3}}), tensor({{1, 10}})), {22, 33});
    expect(einsum("ij,jk", ones({2, 1}), ones({0, 1})), {0, 0});
    reset_stats();
    for (const int n : {1, 4, 0}) {
      const auto marked = [&] { return dynamic(tensor(std::vector<float>(n, 2)), 0, "n"); };
      expect(einsum("i,i,i->", tensor({3.f}), marked(), marked()), {12.0 * n});
    }
    CHECK_COUNT(stats().compiles == 1);
  }

  TEST_CASE("products go through matmul, in an order that keeps them small") {
    const Tensor square = ones({300, 300});
    const std::string text = dump(einsum("ij,jk,k->i", square, square, ones({300})));
    CHECK(text.find("matmul") != std::string::npos);
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      if (line.find("= matmul") != std::string::npos) CHECK(line.find("f32[300,300]") == std::string::npos);
    }
  }

  TEST_CASE("types promote, integers keep theirs, and the half types round once") {
    CHECK(einsum("i,i", ones({2}, i32), ones({2}, f64)).dtype() == f64);
    expect(einsum("i->", full({3}, 100, i8)), {44});
    const Tensor large = full({1}, 300, f16);
    expect(einsum("i,i,i", large, large, full({1}, 1.0 / 512, f16)), {175.75});
  }

  TEST_CASE("subscripts that do not fit are named") {
    const Tensor x = ones({2, 3});
    expect_blame<ValueError>([&] { einsum("i1", x); }, "einsum", "\"i1\" must be letters");
    expect_blame<ValueError>([&] { einsum("...i...", x); }, "einsum", "at most");
    expect_blame<ValueError>([&] { einsum("ij->i->j", x); }, "einsum", "\"i->j\" in");
    expect_blame<ValueError>([&] { einsum("ij,jk", x); }, "einsum", "for 2 operands, but got 1");
    expect_blame<ValueError>([&] { einsum("", std::vector<Tensor>()); }, "einsum", "but got 0");
    expect_blame<ValueError>([&] { einsum("ij->k", x); }, "einsum", "'k', which no operand has");
    expect_blame<ValueError>([&] { einsum("ij->ii", x); }, "einsum", "'i' twice");
    expect_blame<ValueError>([&] { einsum("...j->j", x); }, "einsum", "needs a \"...\"");
    expect_blame<ShapeError>([&] { einsum("ij,i", x, x); }, "einsum", "operand 1, which is f32[2,3]");
    expect_blame<ShapeError>([&] { einsum("ii", x); }, "einsum", "'i' is repeated");
    expect_blame<ShapeError>([&] { einsum("ij,jk", x, x); }, "einsum", "'j' has size 3 in f32[2,3] but 2");
    expect_blame<TypeError>([&] { einsum("ij", x > 0); }, "einsum", "bool[2,3]");
  }
}

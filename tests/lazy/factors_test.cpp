#include <cmath>
#include <complex>
#include <filesystem>
#include <limits>
#include <tuple>

#include "check.h"
#include "tests/host/fresh_process.h"
#include "tests/lazy/blame.h"
#include "tests/support/harness.h"

using namespace weft;

namespace factors_test {
namespace {

// Random numbers as data, so that the matrices have no structure and need their pivots.
Tensor drawn(const Shape& shape, DType dtype, std::uint64_t seed = 1) {
  testing::Random random(seed);
  const auto part = [&] {
    std::int64_t count = 1;
    for (const Dim& extent : shape) count *= extent.value();
    std::vector<double> numbers(count);
    for (double& number : numbers) number = random.between(-1'000'000, 1'000'000) / 1e6;
    return tensor(numbers, shape).to(ir::real_type(dtype));
  };
  Tensor all = ir::is_complex(dtype) ? make_complex(part(), part()) : part();
  eval(all);
  return all;
}

Tensor adjoint(const Tensor& a) { return conj(matrix_transpose(a)); }

Tensor positive_definite(const Tensor& a) {
  Tensor gram = matmul(a, adjoint(a)) + eye(a.shape(-2), a.dtype());
  eval(gram);
  return gram;
}

// Evaluates with the sizes as they are, which would otherwise become symbols after the first.
void evaluate_afresh(const std::vector<Tensor>& all) { std::ignore = testing::FreshCache().evaluate(all); }

using Numbers = std::vector<std::complex<double>>;

// Checks that a b = want as a stable method leaves it: to within rounding of the terms. Both sides are
// applied to a vector on the host, which compiles nothing. All three have one batch.
void expect_product(const Tensor& a, const Tensor& b, const Tensor& want,
                    std::source_location caller = std::source_location::current()) {
  INFO("at line ", caller.line());
  const std::int64_t rows = a.shape(-2).value(), depth = a.shape(-1).value(), columns = b.shape(-1).value();
  const auto apply = [](const Numbers& all, std::int64_t item, std::int64_t height, const Numbers& x,
                        bool by_size) {
    Numbers y(height);
    const std::complex<double>* element = all.data() + item * height * std::ssize(x);
    for (auto& total : y) {
      for (const auto factor : x)
        total += by_size ? std::abs(*element++) * std::abs(factor) : *element++ * factor;
    }
    return y;
  };
  const Numbers left = a.to_vector<std::complex<double>>(), right = b.to_vector<std::complex<double>>();
  const Numbers product = want.to_vector<std::complex<double>>();
  Numbers probe(columns);
  for (std::int64_t j = 0; j < columns; ++j) probe[j] = 1.0 + static_cast<double>(j % 7) / 7;
  const double unit = testing::epsilon(ir::real_type(a.dtype()));
  std::int64_t wrong = 0;
  for (std::int64_t item = 0; item < std::ssize(product) / (rows * columns); ++item) {
    const Numbers got = apply(left, item, rows, apply(right, item, depth, probe, false), false);
    const Numbers terms = apply(left, item, rows, apply(right, item, depth, probe, true), true);
    const Numbers exact = apply(product, item, rows, probe, false);
    double scale = 0;
    for (const auto term : terms) scale = std::max(scale, term.real());
    for (std::int64_t i = 0; i < rows; ++i) wrong += std::abs(got[i] - exact[i]) <= 16 * unit * scale ? 0 : 1;
  }
  CHECK(wrong == 0);
}

Tensor identities(const Tensor& x) { return broadcast_to(eye(x.shape(-1), x.dtype()), x.shape()); }

void check_rectangles(const Tensor& a) {
  INFO(a.dtype(), " ", a.shape());
  const auto [p, l, u] = lu(a);
  const auto [q, r] = qr(a);
  const auto [whole_q, whole_r] = qr(a, QrMode::complete);
  const Tensor reordered = matmul(matrix_transpose(p), a);
  const Tensor turned = adjoint(whole_q);
  const Tensor unit = identities(whole_q);
  const Tensor is_in_shape = all(abs(l) <= 1.5) & all(tril(r, -1) == 0) & all(tril(whole_r, -1) == 0);
  evaluate_afresh({reordered, l, u, q, r, whole_q, whole_r, turned, unit, is_in_shape});
  expect_product(l, u, reordered);
  expect_product(q, r, a);
  expect_product(whole_q, whole_r, a);
  expect_product(turned, whole_q, unit);
  CHECK(is_in_shape.item<bool>());
}

void check_squares(const Tensor& a, const Tensor& b) {
  INFO(a.dtype(), " ", a.shape());
  const Tensor gram = positive_definite(a);
  const Tensor l = cholesky(gram);
  const Tensor turned = matrix_transpose(a);
  const Tensor logarithms = slogdet(gram).second / (2 * sum(log(real(diagonal(l, 0, -2, -1))), -1));
  const std::vector results{solve(a, b), solve(turned, b), cholesky_solve(l, b), adjoint(l), turned,
                            l,           logarithms};
  evaluate_afresh(results);
  expect_product(a, results[0], b);
  expect_product(turned, results[1], b);
  expect_product(gram, results[2], b);
  expect_product(l, results[3], gram);
  for (const double ratio : logarithms.to_vector<double>()) CHECK(ratio == doctest::Approx(1).epsilon(1e-4));
}

bool has_lapack() {
  return default_device() == Device::cpu() &&
         dump(cholesky(eye(99)), Stage::plan).find("lapack.potrf") != std::string::npos;
}

// Each is spoilt in the first matrix of a batch alone.
void check_failures(int side) {
  INFO("a side of ", side);
  const Tensor good = positive_definite(drawn({4, side, side}, f64));
  const int middle = side * 2 / 3;
  const auto results_of = [](const Tensor& a) {
    const std::vector all{cholesky(a), lu_factor(a).first, qr(a).second, inv(a), det(a)};
    eval(all);
    return all;
  };
  const std::vector<Tensor> usual = results_of(good);
  for (const double bad : {-1.0, double{not_a_number}, double{inf}}) {
    std::vector<double> elements = good.to_vector<double>();
    elements[middle * side + middle] = bad;
    const std::vector<Tensor> spoilt = results_of(tensor(elements, good.shape()));
    for (std::size_t i = 0; i < spoilt.size(); ++i) {
      const std::vector<double> got = spoilt[i].to_vector<double>(), want = usual[i].to_vector<double>();
      const auto others = got.begin() + std::ssize(got) / 4;
      CHECK(std::equal(others, got.end(), want.begin() + std::ssize(got) / 4));
      if (std::isnan(bad)) CHECK(std::any_of(got.begin(), others, [](double x) { return std::isnan(x); }));
    }
    if (std::isinf(bad)) continue;
    // A Cholesky factor is right up to the pivot that fails.
    const std::vector<double> got = spoilt[0].to_vector<double>(), want = usual[0].to_vector<double>();
    int wrong = 0;
    for (int i = 0; i < side * side; ++i) {
      const bool is_lost = i % side >= middle && i % side <= i / side;
      wrong += (is_lost ? std::isnan(got[i]) : std::abs(got[i] - want[i]) < 1e-10) ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

}  // namespace

TEST_SUITE("factors") {
  TEST_CASE("small matrices are factorised stably, alone and across lanes") {
    check_rectangles(drawn({3, 3}, f32));
    check_rectangles(drawn({37, 9, 4}, f64));
    check_rectangles(drawn({33, 3, 5}, c64));
    check_rectangles(drawn({40, 7}, f32));
    check_squares(drawn({37, 9, 9}, f32), drawn({37, 9, 2}, f32, 2));
  }

  TEST_CASE("a batch of small matrices is one kernel") {
    const Tensor a = positive_definite(drawn({64, 5, 5}, f64));
    for (const Tensor& result : {cholesky(a), solve(a, a), det(a), qr(a).first, lu_factor(a).first}) {
      if (default_device() != Device::cpu()) continue;
      const std::string plan = dump(result, Stage::plan);
      CHECK_MESSAGE(plan.find(" lanes") != std::string::npos, plan);
      CHECK_MESSAGE(plan.find("launch ") == plan.rfind("launch "), plan);
    }
  }

  TEST_CASE("large matrices are factorised stably") {
    if (default_device() == Device::reference()) return;  // It has one form, which the small ones try.
    CHECK_MESSAGE((has_lapack() || default_device() != Device::cpu()), "install libopenblas0-pthread");
    check_rectangles(drawn({230, 150}, f64));
    check_rectangles(drawn({150, 230}, c64));
    check_rectangles(drawn({3, 2, 20, 30}, f32));
    check_squares(drawn({170, 170}, f32), drawn({170, 70}, f32, 2));
    check_squares(drawn({3, 150, 150}, c128), drawn({3, 150, 1}, c128, 2));
  }

  TEST_CASE("without LAPACK they are factorised in panels, and the dump says so") {
    if (default_device() != Device::cpu() || !is_fresh_process({"WEFT_LAPACK=none"})) return;
    const std::string plan = dump(cholesky(drawn({99, 99}, f64)), Stage::plan);
    CHECK(plan.find("runs as generated code, since there is no LAPACK") != std::string::npos);
    check_rectangles(drawn({150, 70}, f64));
    check_rectangles(dynamic(drawn({2, 70, 140}, f32), -1, "n"));
    check_squares(drawn({71, 71}, c64), drawn({71, 9}, c64, 2));
    check_failures(70);
    CHECK(stats().library_calls == 0);
  }

  TEST_CASE("a LAPACK that is named must be one") {
    if (default_device() != Device::cpu() || !is_fresh_process({"WEFT_LAPACK=libm.so.6"})) return;
    expect(det(eye(3)), {1});
    CHECK_THROWS_WITH_AS(eval(det(eye(99))), doctest::Contains("libm.so.6 is no LAPACK"), DeviceError);
  }

  TEST_CASE("a failure stays in its matrix") {
    for (const int side : {6, 150}) check_failures(side);
  }

  TEST_CASE("subnormal pivots divide as any others") {
    for (const auto& [dtype, unit] : {std::pair{f32, 1e-41}, {c64, 1e-41}, {f64, 1e-315}}) {
      const Tensor wide = drawn({20, 20}, ir::double_type(dtype)) + 8 * eye(20, f64);
      const Tensor a = (wide * unit).to(dtype);
      const Tensor identity = eye(20, dtype);
      evaluate_afresh({a});
      const auto error = [](const Tensor& x, const Tensor& y) { return max(abs(x - y)).item<double>(); };
      CHECK(error(solve(a, a), identity) < 1e-3);
      CHECK(error(solve(matrix_transpose(a), a[0]), identity[0]) < 1e-3);
      CHECK(error(solve_triangular(a, triu(a)), identity) < 1e-3);
      CHECK(error(slogdet(a).second, slogdet(wide).second + 20 * std::log(unit)) < 1e-2);
    }
  }

  TEST_CASE("the pivots of a graded matrix fall through the subnormals to 0") {
    const Tensor grades = exp(arange(50, f64) * (-69. / 49));
    const Tensor a = (unsqueeze(grades, 1) * rng::normal(rng::key(0), {50, 50}).to(f64) * grades).to(f32);
    const auto [p, l, u] = lu(a);
    CHECK(all(abs(l) <= 1).item<bool>());
    CHECK(all(abs(matmul(p, matmul(l, u)) - a) <= 1e-4 * matmul(p, matmul(abs(l), abs(u))) + 1e-42)
              .item<bool>());
  }

  TEST_CASE("a pivot of cholesky that is NaN spoils all later ones") {
    const Tensor place = arange(20);
    for (const DType dtype : {f32, f64}) {
      const Tensor a = where((unsqueeze(place, 1) == 3) & (place == 2),
                             std::numeric_limits<double>::quiet_NaN(), eye(20, dtype) * 4);
      const Tensor pivots = diagonal(cholesky(a));
      expect(slice(pivots, 0, 0, 3), {2, 2, 2});
      expect(sum(isnan(pivots)), {17});
    }
  }

  TEST_CASE("a solve and its gradient share one factorisation, and an unused q costs nothing") {
    if (!has_lapack()) return;
    const Tensor a = dynamic(dynamic(drawn({40, 40}, f64), 0, "n"), 1, "n");
    const Tensor b = dynamic(drawn({40}, f64, 2), 0, "n");
    const Tensor slope = grad([&](const Tensor& m) { return sum(solve(m, b)); })(a);
    const std::string plan = dump(slope, Stage::plan);
    CHECK(plan.find("lapack.getrf") != std::string::npos);
    CHECK(plan.find("lapack.getrf") == plan.rfind("lapack.getrf"));
    const Tensor inverse = inv(a);
    expect(slope, (-outer(sum(inverse, 0), matmul(inverse, b))).to_vector<double>(), 1e-9);
    CHECK(dump(qr(a).second, Stage::plan).find("orgqr") == std::string::npos);
    expect(qr(a).second, triu(matmul(matrix_transpose(qr(a).first), a)).to_vector<double>(), 1e-12);
  }

  TEST_CASE("a matrix that a loop does not change is factorised before it") {
    if (!has_lapack()) return;
    const Tensor a = eye(40, f64) * 2 + drawn({40, 40}, f64) * 0;
    const Tensor x =
        fold([&](const Tensor& b, const Tensor&) { return solve(a, b); }, ones({40}, f64), arange(5));
    reset_stats();
    expect(x, std::vector(40, 1. / 32));
    CHECK(stats().library_calls == 1 + 5 * 2);
  }

  TEST_CASE("the gradient of a large determinant is its cofactors, whether or not it is singular") {
    const auto slope = grad([](const Tensor& m) { return det(m); });
    const Tensor a = eye(20, f64) + drawn({20, 20}, f64) / 8;
    expect(slope(a), (det(a) * transpose(inv(a))).to_vector<double>(), 1e-12);
    std::vector<double> corner(400);
    corner.front() = 1 << 19;
    expect(slope(diag(where(arange(20) == 0, 0, full({20}, 2., f64)))), corner, 1e-12);
  }

  TEST_CASE("a complex determinant and its gradient") {
    using namespace std::complex_literals;
    const Tensor a = tensor(std::vector{1. + 2i, 3. + 0i, -1i, 4. - 1i}, {2, 2});
    const Tensor whole = det(a);
    const Tensor slope = grad([](const Tensor& m) { return real(det(m)); })(a);
    expect(stack({real(whole), imag(whole)}), {6, 10}, 1e-14);
    expect(stack({real(slope), imag(slope)}), {4, 0, -3, 1, -1, 1, 0, 2}, 1e-14);
  }

  TEST_CASE("a batch whose small side is symbolic still runs in lanes") {
    if (default_device() != Device::cpu()) return;
    const Tensor a = positive_definite(drawn({500, 10, 10}, f32));
    const Tensor l = cholesky(dynamic(dynamic(dynamic(a, 0, "batch"), 1, "n"), 2, "n"));
    reset_stats();
    eval(l);
    CHECK(stats().library_calls == 0);
    CHECK(stats().launches == 1);
    expect_product(l, adjoint(l), a);
  }

  TEST_CASE("threads change no bit of a large factorisation") {
    if (default_device() != Device::cpu() || !is_fresh_process({"WEFT_CORES=3"})) return;
    const Tensor a = positive_definite(drawn({300, 300}, f32));
    std::vector<std::vector<float>> results;
    for (const int threads : {1, 3}) {
      set_threads(threads);
      results.push_back(stack({cholesky(a), inv(a), qr(a).first}).to_vector<float>());
    }
    CHECK((results[0] == results[1]));
  }

  TEST_CASE("with a limit of one thread LAPACK starts none") {
    if (default_device() != Device::cpu() || !is_fresh_process({"WEFT_THREADS=1"})) return;
    expect(det(eye(300)), {1});
    CHECK(std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")) == 1);
  }

  TEST_CASE("a bound function takes generated code") {
    if (default_device() != Device::cpu()) return;
    const Tensor a = positive_definite(drawn({20, 20}, f64));
    std::vector<double> factor(400);
    RealTimeCall bound = jit([](const Tensor& m) { return cholesky(m); }).bind({factor}, a);
    reset_stats();
    bound();
    CHECK(stats().library_calls == 0);
    expect(cholesky(a), factor, 1e-12);
  }

  TEST_CASE("extreme magnitudes neither overflow nor vanish") {
    for (const float scale : {1e-30f, 1e30f})
      expect(qr(tensor({{3.f, 0.f}, {4.f, 5.f}}) * scale).second / scale, {-5, -4, 0, 3}, 1e-6);
    const Tensor scales = pow(10.f, where(remainder(arange(30), 2) == 0, 25.f, -25.f));
    const Tensor a = drawn({30, 30}, f32);
    expect(slogdet(a * unsqueeze(scales, 1)).second, {slogdet(a.to(f64)).second.item<double>()}, 1e-4);
  }

  TEST_CASE("a tridiagonal system pivots, and its corners are not read") {
    const Tensor lower = tensor({not_a_number, 1.f, 2.f, 4.f}), upper = tensor({1.f, 3.f, 1.f, not_a_number});
    const Tensor b = tensor({2.f, 10.f, 8.f, 12.f});
    expect(tridiagonal_solve(lower, zeros({4}), upper, b), {1, 2, 3, 4}, 1e-6);
    const Tensor slope =
        grad([&](const Tensor& l) { return tridiagonal_solve(l, zeros({4}), upper, b)[0]; })(lower);
    expect(slope, {0, -1, 0, 2.25}, 1e-6);
    expect(tridiagonal_solve(tensor(-1.), full({3}, 2.), tensor(-1.), ones({3})), {1.5, 2, 1.5}, 1e-6);
  }

  TEST_CASE("a singular matrix has LU factors") {
    const auto [factors, pivots] = lu_factor(tensor({{0, 1, 2}, {0, 2, 4}, {0, 4, 8}}));
    expect(factors, {0, 1, 2, 0, 4, 8, 0, 0.5, 0});
    expect(pivots, {0, 2, 2});
  }

  TEST_CASE("lu_solve conjugates") {
    const Tensor a = drawn({3, 3}, c128), b = drawn({3, 2}, c128, 2);
    const auto [factors, pivots] = lu_factor(a);
    expect_product(adjoint(a), lu_solve(factors, pivots, b, {.transposed = true, .conjugated = true}), b);
  }

  TEST_CASE("bad arguments are named") {
    expect_blame<ShapeError>([] { lu(ones({3})); }, "lu", "needs matrices, but got f32[3]");
    expect_blame<ShapeError>([] { qr(ones({})); }, "qr", "needs matrices");
    expect_blame<ShapeError>([] { cholesky_solve(ones({2, 3}), ones({2})); }, "cholesky_solve", "square");
    expect_blame<ShapeError>([] { lu_solve(eye(3), arange(2), ones({3})); }, "lu_solve",
                             "a pivot for each row");
    expect_blame<TypeError>([] { lu_solve(eye(3), ones({3}), ones({3})); }, "lu_solve", "f32[3]");
    const Tensor three = ones({3});
    expect_blame<ShapeError>([&] { tridiagonal_solve(ones({2}), three, three, three); }, "tridiagonal_solve",
                             "all three have length n");
    expect_blame<ShapeError>([&] { tridiagonal_solve(three, three, three, ones({4})); }, "tridiagonal_solve",
                             "length 3");
    for (const int pivot : {-1, 2})
      CHECK_THROWS_AS(eval(lu_solve(eye(2), tensor({pivot, 1}), ones({2}))), IndexError);
  }
}

}  // namespace factors_test

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <limits>
#include <numbers>
#include <ranges>

#include "check.h"
#include "tests/lazy/blame.h"
#include "tests/support/harness.h"

namespace weft::testing::spectra_behaviour {
namespace {

using Map = std::function<Tensor(const Tensor&)>;

Tensor noise(const Shape& shape, DType dtype = f64, std::uint64_t seed = 1) {
  const auto part = [&](std::uint64_t offset) {
    return rng::normal(rng::key(2 * seed + offset), shape, ir::real_type(dtype));
  };
  const Tensor numbers = ir::is_complex(dtype) ? make_complex(part(0), part(1)) : part(0);
  eval(numbers);
  return numbers;
}

Tensor dagger(const Tensor& x) { return conj(matrix_transpose(x)); }
double distance(const Tensor& a, const Tensor& b) { return max(abs(a - b)).item<double>(); }

// A matrix with these singular values, or with them as eigenvalues if `hermitian`.
Tensor with_values(const Tensor& values, const Shape& sides, DType dtype, bool hermitian = false) {
  const auto [u, s, vh] = svd(noise(sides, dtype, 7), {.full_matrices = false});
  const Tensor a = matmul(u * values, hermitian ? dagger(u) : vh);
  eval(a);
  return a;
}

// Forward mode against differences, and reverse mode against forward mode.
void expect_true_slope(const Map& f, const Tensor& x, const Tensor& direction,
                       std::source_location caller = std::source_location::current()) {
  INFO("at line ", caller.line(), " in ", ir::name(x.dtype()));
  constexpr double step = 1e-5;
  const Tensor slope = jvp(f, x, direction).second;
  CHECK(distance(slope, (f(x + step * direction) - f(x - step * direction)) / (2 * step)) < 2e-6);
  const Tensor weights = noise(slope.shape(), slope.dtype(), 4);
  const Tensor gradient = grad([&](const Tensor& at) { return real(sum(f(at) * weights)); })(x);
  CHECK(distance(real(sum(gradient * direction)), real(sum(slope * weights))) < 1e-10);
}

void expect_true_slope(const Map& f, const Tensor& x,
                       std::source_location caller = std::source_location::current()) {
  expect_true_slope(f, x, noise(x.shape(), x.dtype(), 3), caller);
}

}  // namespace

TEST_SUITE("spectra") {
  TEST_CASE("equal elements do not leave the sign of a vector to rounding") {
    const double half = std::numbers::sqrt2 / 2;
    const auto [w, v] = eigh(tensor({{2, 99}, {1, 2}}));
    CHECK(w.dtype() == f32);
    expect(w, {1, 3}, 1e-6);
    expect(v, {half, half, -half, half}, 1e-6);
  }

  TEST_CASE("a real matrix has real eigenvalues and exact conjugate pairs") {
    const Tensor w = eigvals(tensor({{0., 0., 1.}, {1., 0., 0.}, {0., 1., 0.}}, f64));
    expect(real(w), {-0.5, -0.5, 1}, 1e-14);
    expect(imag(w), {-std::sqrt(0.75), std::sqrt(0.75), 0}, 1e-14);
    expect(abs(stack({w[0] - conj(w[1]), w[2] - conj(w[2])})), {0, 0});

    const Tensor a = noise({3, 3});
    const Tensor units = tensor({1e-100, 1., 1e100}, f64);
    CHECK(distance(eigvals(a * units / unsqueeze(units, 1)), eigvals(a)) < 1e-13);
  }

  TEST_CASE("a matrix gets the same bits whatever else its batch holds") {
    const Tensor all = noise({9, 3, 3}, f32);
    const Tensor others = where(reshape(arange(9), {9, 1, 1}) == 4, all, ones_like(all));
    eval(others);
    const auto of_fifth = jit([](const Tensor& a) {
      return Tensors{eigh(a).eigenvectors, svd(a).u, real(eig(a).eigenvectors), expm(a * 3)};
    });
    const Tensors together = of_fifth(all);
    const Tensors apart = of_fifth(others);
    for (std::size_t i = 0; i < apart.size(); ++i)
      CHECK(together[i][4].to_vector<float>() == apart[i][4].to_vector<float>());
  }

  TEST_CASE("a batch of small matrices is one kernel in lanes, whose indices need no gather") {
    if (default_device() != Device::cpu()) return;
    const auto [w, v] = eigh(noise({256, 16, 16}, f32));
    const std::string plan = dump(std::pair{w, v}, Stage::plan);
    CHECK(plan.find("lanes") != std::string::npos);
    CHECK(plan.find("launch") == plan.rfind("launch"));
    // Three pick the shift of a sweep, and one loop of 16 sorts the values.
    const std::string code = dump(eigvalsh(noise({256, 16, 16}, f32)), Stage::code);
    int gathers = 0;
    for (auto at = code.find("masked.gather"); at != std::string::npos;
         at = code.find("masked.gather", at + 1))
      ++gathers;
    CHECK(gathers <= 3 + 16 + 2);
  }

  TEST_CASE("one small matrix is decomposed once, in one kernel, for all that need it") {
    if (default_device() != Device::cpu()) return;
    const Tensor a = noise({5, 5});
    const auto count = [](const std::string& text, const std::string& word) {
      return std::ranges::distance(text | std::views::split(word)) - 1;
    };
    const Tensors results{pinv(a), matrix_rank(a), lstsq(a, a).solution};
    const std::string graph = dump(results, Stage::optimized);
    CHECK(count(graph, "= while_loop") == 2);  // The sweeps, and the steps of one.
    CHECK(count(dump(svd(a).u, Stage::plan), "launch") == 1);
  }

  TEST_CASE("least squares gives the shortest solution of a matrix that lacks rank") {
    const Tensor a = tensor({{1., 1.}, {1., 1.}, {0., 0.}}, f64);
    const auto [x, residuals, rank, values] = lstsq(a, tensor({1., 3., 5.}, f64));
    expect(x, {1, 1}, 1e-14);
    expect(residuals, {27}, 1e-14);
    expect(rank, {1});
    expect(values, {2, 0}, 1e-14);
    expect(pinv(a * 1e-200) * 1e-200, {0.25, 0.25, 0, 0.25, 0.25, 0}, 1e-14);

    const Tensor graded = diag(tensor({8., 2., 0.5}, f64));
    expect(matrix_rank(graded, {.rtol = tensor({0.01, 0.1, 0.5})}), {3, 2, 1});
    expect(matrix_rank(graded, {.atol = 2}), {1});
  }

  TEST_CASE("the default tolerance keeps the rank of a tall fit, and drops rounding") {
    const Tensor t = linspace(0, 1, 100000, f32);
    const LeastSquares fit = lstsq(stack({ones_like(t), t, t * t, t * t * t}, 1), 1 + t + 5 * t * t * t);
    expect(fit.rank, {4});
    CHECK(distance(fit.solution, tensor({1.f, 1.f, 0.f, 5.f})) < 2e-3);
    expect(matrix_rank(ones({9000000, 1}, f32)), {1});
    expect(matrix_rank(stack({ones_like(t) * 0.3, t, 0.7 + t * 0.1, ones_like(t)}, 1)), {2});
    for (const int rows : {40, 1000})
      expect(matrix_rank(matmul(noise({rows, 3}, f32), noise({3, 30}, f32, 2))), {3});
  }

  TEST_CASE("halves have been rounded to their own spacing") {
    const OnDevice scope(Device::reference());
    for (const DType dtype : {f16, bf16}) {
      const Tensor a = tensor({{1., .1}, {3., .3}}, dtype);
      expect(matrix_rank(a), {1});
      expect(lstsq(a, ones({2}, dtype)).rank, {1});
      expect(matrix_rank(eye(200, dtype)), {200});
    }
  }

  TEST_CASE("a matrix with no rows has identities for its vectors") {
    const auto [u, s, vh] = svd(zeros({0, 2}, f32));
    CHECK(u.shape() == Shape{0, 0});
    expect(vh, {1, 0, 0, 1});
    expect(lstsq(zeros({0, 2}, f32), zeros({0}, f32)).solution, {0, 0});
  }

  TEST_CASE("expm overflows only in the elements that are too large") {
    constexpr double inf = std::numeric_limits<double>::infinity();
    constexpr double e = std::numbers::e;
    const Tensor a =
        tensor({1e5, 0., 0., 1., 1e5, 1., 0., 1., 1e4, -1., -1., 1e4, 0., 1., 0., 0.}, {4, 2, 2});
    for (const DType dtype : {f64, c64}) {
      const Tensor found = expm(a.to(dtype));
      expect(real(found), {inf, 0, 0, e, inf, inf, 0, e, inf, -inf, -inf, inf, 1, 1, 0, 1}, 1e-5);
    }
  }

  TEST_CASE("expm goes on where only the sum of a power's elements overflows") {
    const Tensor found = expm(kron(eye(8), tensor({{-2.f, 3e38f}, {0.f, -2.f}})));
    expect(dynamic_slice(found, {14, 14}, {1, 2}) / tensor({1.f, 3e38f}) * std::exp(2), {1, 1}, 1e-5);
  }

  TEST_CASE("expm keeps slow modes beside fast ones, and tiny results") {
    const Tensor a = tensor({{{-1e6f, 0.f}, {1.f, -1.f}},
                             {{-50.f, 0.f}, {0.f, -50.f}},
                             {{1.f, 1e12f}, {0.f, -1.f}},
                             {{0.f, 100.f}, {-100.f, 0.f}},
                             {{0.f, inf}, {0.f, 0.f}}});
    const Tensor found = expm(a);
    const double e = std::numbers::e;
    expect(found[0] * tensor({1e6f, 1.f}), {0, 0, 1 / e, 1 / e}, 2e-6);
    expect(found[1] * std::exp(50), {1, 0, 0, 1}, 2e-5);
    expect(found[2], {e, 1e12 * std::sinh(1), 0, 1 / e}, 1e-6);
    expect(found[3], {std::cos(100), std::sin(100), -std::sin(100), std::cos(100)}, 2e-5);
    expect(found[4], std::vector<double>(4, not_a_number));
  }

  TEST_CASE("norms overflow only if their result does") {
    expect(norm(tensor({{3e30f, 4e30f}, {3e-30f, 4e-30f}}), {.axis = 1}) * tensor({1e-30f, 1e30f}), {5, 5},
           1e-6);
    const Tensor wide = tensor({{3e300, 4e300}, {3e-300, 4e-300}}, f64);
    const Tensor back = tensor({1e-300, 1e300}, f64);
    expect(norm(wide, {.axis = 1}) * back, {5, 5}, 1e-15);
    expect(norm(wide, {.ord = 3, .axis = 1}) * back, {std::cbrt(91), std::cbrt(91)}, 1e-15);
    expect(norm(make_complex(wide[0], wide[0])) * 1e-300, {std::sqrt(50)}, 1e-15);
    expect(grad([](const Tensor& x) { return sum(norm(x, {.axis = 1})); })(wide), {0.6, 0.8, 0.6, 0.8},
           1e-15);

    const Tensor odd = tensor({{0.f, 0.f}, {inf, 1.f}, {not_a_number, 1.f}});
    for (const double order : {2., 3.}) {
      expect(vector_norm(odd, {.ord = order, .axis = 1}), {0, inf, not_a_number});
      expect(grad([=](const Tensor& x) { return vector_norm(x, {.ord = order}); })(zeros({2}, f32)), {0, 0});
    }
    expect(vector_norm(odd, {.ord = -1, .axis = 1}), {0, 1, not_a_number});
  }

  TEST_CASE("the norms of singular values, and negative powers") {
    const OnDevice scope(Device::reference());
    const Tensor a = tensor({{0., 3.}, {-2., 0.}}, f64);
    expect(stack({norm(a, {.ord = 2}), norm(a, {.ord = -2}), norm(a, {.ord = "nuc"}), norm(a, {.ord = -1})}),
           {3, 2, 5, 2}, 1e-15);
    CHECK(matrix_norm(zeros({2, 5, 3}), {.ord = "nuc", .axis = {2, 0}, .keepdims = true}).shape() ==
          Shape{1, 5, 1});
    expect(matrix_power(a, -2), {-1. / 6, 0, 0, -1. / 6}, 1e-15);
    const Tensor z = make_complex(tensor({1.f, 2.f}), tensor({3.f, 4.f}));
    expect(real(vecdot(z, z)), {30});
  }

  TEST_CASE("bad input is blamed on the user's line") {
    const Tensor tall = zeros({3, 2});
    // clang-format off
    expect_blame<ShapeError>([&] { eigh(tall, {.symmetrize = true}); }, "eigh", "square matrices");
    expect_blame<ShapeError>([&] { eigvals(tall); }, "eigvals", "square matrices");
    expect_blame<ShapeError>([&] { expm(tall); }, "expm", "square matrices");
    expect_blame<ShapeError>([&] { pinv(tall[0]); }, "pinv", "needs matrices");
    expect_blame<ShapeError>([&] { lstsq(tall, tall[0]); }, "lstsq", "differ in their rows");
    expect_blame<ShapeError>([&] { matrix_power(tall, 1); }, "matrix_power", "square matrices");
    expect_blame<ShapeError>([&] { cross(tall, tall); }, "cross", "length of 3");
    expect_blame<ShapeError>([&] { vecdot(tall, zeros({1})); }, "vecdot", "differ along axis -1");
    expect_blame<ShapeError>([&] { tensordot(tall, tall, 1); }, "tensordot", "summed axes");
    expect_blame<ValueError>([&] { norm(tall, {.ord = 3}); }, "norm", "not 3");
    expect_blame<ValueError>([&] { vector_norm(tall, {.ord = "fro"}); }, "vector_norm", "is a number");
    expect_blame<ValueError>([&] { vector_norm(tall, {.ord = "inf"}); }, "vector_norm", "number INFINITY");
    expect_blame<ValueError>([&] { norm(tall, {.ord = "-inf"}); }, "norm", "number -INFINITY");
    // clang-format on
  }
}

TEST_SUITE("derivatives of spectra") {
  TEST_CASE("complex vectors keep their phases, and full bases stay orthogonal") {
    const OnDevice scope(Device::reference());
    const Tensor a = noise({4, 4}, c128);
    expect_true_slope([](const Tensor& x) { return eigh(x).eigenvectors; }, a);
    expect_true_slope([](const Tensor& x) { return eig(x).eigenvectors; }, a);
    expect_true_slope([](const Tensor& x) { return eigvals(x); }, a);
    expect_true_slope([](const Tensor& x) { return expm(x); }, a);
    for (const DType dtype : {f64, c128}) {
      for (const Shape& sides : {Shape{4, 3}, Shape{3, 4}}) {
        expect_true_slope([](const Tensor& x) { return svd(x).u; }, noise(sides, dtype));
        expect_true_slope([](const Tensor& x) { return svd(x).vh; }, noise(sides, dtype));
      }
    }
  }

  TEST_CASE("functions of a matrix get their true slope at repeated eigenvalues") {
    const OnDevice scope(Device::reference());
    const auto through_eigh = [](const std::function<Tensor(const Tensor&, const Tensor&)>& f) -> Map {
      return [f](const Tensor& x) {
        const Eigenpairs found = eigh(x);
        return f(found.eigenvalues, found.eigenvectors);
      };
    };
    using X = const Tensor&;
    for (const DType dtype : {f64, c128}) {
      const Tensor b = noise({4}, dtype, 5);
      for (const Tensor& a :
           {eye(4, dtype), with_values(tensor({1., 2., 2., 2.}, f64), {4, 4}, dtype, true)}) {
        expect_true_slope(through_eigh([](X w, X v) { return matmul(v * log(w), dagger(v)); }), a);
        expect_true_slope(through_eigh([](X w, X v) { return matmul(v, diag(sqrt(w)), dagger(v)); }), a);
        expect_true_slope(through_eigh([](X w, X v) { return einsum("ik,k,jk->ij", v, exp(w), conj(v)); }),
                          a);
        expect_true_slope(through_eigh([&](X w, X v) { return matmul(v, matmul(dagger(v), b) / w); }), a);
        expect_true_slope(through_eigh([](X w, X v) { return sum(square(abs(v * w)), -1) / sum(w); }), a);
        expect_true_slope(grad([](X x) { return sum(log(eigvalsh(x))); }), a);
        expect_true_slope(
            [](X x) {
              const Eigenpairs found = eig(x);
              return matmul(found.eigenvectors * exp(found.eigenvalues), inv(found.eigenvectors));
            },
            a);
      }
    }
  }

  TEST_CASE("also when the values and vectors enter a region") {
    const OnDevice scope(Device::reference());
    using X = const Tensor&;
    const auto root = [](X w, X v) { return matmul(v * sqrt(w), dagger(v)); };
    const std::vector<std::function<Tensor(X, X)>> spellings{
        [&](X w, X v) { return checkpoint(root)(w, v); },
        [&](X w, X v) { return matmul(sin(checkpoint(root)(w, v)), root(w, v)); },
        [&](X w, X v) { return root(checkpoint([](X x) { return exp(x); })(w), v); },
        [&](X w, X v) { return root(w, checkpoint([](X x) { return x * 2; })(v)); },
        [](X w, X v) { return matmul(checkpoint([](X a, X b) { return b * log(a); })(w, v), dagger(v)); },
        [&](X w, X v) { return cond(sum(w) > 0, [&] { return root(w, v); }, [&] { return root(-w, v); }); },
        [&](X w, X v) {
          return fold([&](X c, X) { return matmul(root(w, v), sin(c)); }, eye(3, v.dtype()), arange(2));
        },
        [](X w, X v) {
          const auto add = [&](X c, X k) {
            const Tensor column = matrix_transpose(v)[k];
            return c + exp(w[k]) * unsqueeze(column, 1) * conj(column);
          };
          return fold(add, zeros_like(v), arange(3));
        }};
    for (std::size_t i = 0; i < spellings.size(); ++i) {
      INFO("spelling ", i);
      const Map f = [&](X x) {
        const Eigenpairs found = eigh(x);
        return spellings[i](found.eigenvalues, found.eigenvectors);
      };
      expect_true_slope(f, eye(3, f64));
      expect_true_slope(f, with_values(tensor({1., 2., 2.}, f64), {3, 3}, c128, true));
      expect_true_slope(f, with_values(tensor({1., 2., 3.}, f64), {3, 3}, f64, true));
    }
    expect_true_slope(
        [](X x) {
          const Svd found = svd(x, {.full_matrices = false});
          return checkpoint([](X u, X s, X vh) { return matmul(u * tanh(s), vh); })(found.u, found.s,
                                                                                    found.vh);
        },
        with_values(tensor({2., 2., 0.}, f64), {5, 3}, f64));
    expect_true_slope(
        [](X x) {
          const Eigenpairs found = eig(x);
          return checkpoint([](X w, X v) { return matmul(v * exp(w), inv(v)); })(found.eigenvalues,
                                                                                 found.eigenvectors);
        },
        eye(3, f64));
    const Map energy = [&](X x) {
      const Eigenpairs found = eigh(x);
      return sum(sin(checkpoint(root)(found.eigenvalues, found.eigenvectors)));
    };
    const Tensor distinct = with_values(tensor({1., 2., 3.}, f64), {3, 3}, f64, true);
    expect_true_slope(grad(energy), distinct);
    expect_true_slope(vmap(energy), stack({distinct, eye(3, f64)}));
    CHECK(distance(vmap(grad(energy))(stack({distinct, eye(3, f64)}))[1], grad(energy)(eye(3, f64))) < 1e-14);
  }

  TEST_CASE("and when they leave the region that holds the factorisation") {
    const OnDevice scope(Device::reference());
    using X = const Tensor&;
    using Pair = std::pair<Tensor, Tensor>;
    const auto factors = [](X x) {
      const Eigenpairs found = eigh(x);
      return Pair{found.eigenvalues, found.eigenvectors};
    };
    const auto root = [](const Pair& found) {
      return matmul(found.second * unsqueeze(sqrt(found.first), -2), dagger(found.second));
    };
    const auto carried = [&](const Pair& found, X step) { return factors(root(found) * (step + 2)); };
    const std::vector<Map> spellings{
        [&](X x) { return root(checkpoint(factors)(x)); },
        [&](X x) { return root(checkpoint(checkpoint(factors))(x)); },
        [&](X x) { return root(factors(sin(trace(x)) * x * 0.1 + root(checkpoint(factors)(x)) * 9)); },
        [&](X x) {
          return root(cond(real(x[0][0]) > 0, [&] { return factors(x); }, [&] { return factors(-x); }));
        },
        [&](X x) {
          const auto step = [&](X c, X) { return std::pair{matmul(c, x), factors(c)}; };
          return root(scan(step, x, arange(2)).second);
        },
        [&](X x) { return root(fold(carried, checkpoint(factors)(x), arange(2))); },
        [&](X x) { return root({eigvalsh(x), checkpoint(factors)(x).second}); },
        [&](X x) {
          const auto equation = [&](X y) { return y * 2 - root(checkpoint(factors)(x)); };
          return custom_root(equation, x, [&](const auto&, X) { return root(factors(x)) / 2; });
        }};
    for (std::size_t i = 0; i < spellings.size(); ++i) {
      INFO("spelling ", i);
      expect_true_slope(spellings[i], eye(3, f64));
    }
    expect_true_slope(spellings[4], with_values(tensor({1., 2., 2.}, f64), {3, 3}, c128, true));
    const Tensor distinct = with_values(tensor({1., 2., 3.}, f64), {3, 3}, f64, true);
    const Map energy = [&](X x) { return sum(sin(spellings[0](x))); };
    expect_true_slope(grad(energy), distinct);
    const Tensor both = vmap(grad(energy))(stack({distinct, eye(3, f64)}));
    CHECK(distance(both, stack({grad(energy)(distinct), grad(energy)(eye(3, f64))})) < 1e-14);
    expect_true_slope(
        [](X x) {
          const Svd found = checkpoint([](X a) { return svd(a, {.full_matrices = false}); })(x);
          return matmul(found.u * tanh(found.s), found.vh);
        },
        with_values(tensor({2., 2., 0.}, f64), {5, 3}, f64));
    expect_true_slope(
        [](X x) {
          const Eigenpairs found = checkpoint([](X a) { return eig(a); })(x);
          return matmul(found.eigenvectors * exp(found.eigenvalues), inv(found.eigenvectors));
        },
        eye(3, f64));

    // The way back reads vectors that the first scan has stacked.
    const auto step = [](X c, X) { return c * sum(log(eigvalsh(c) + 1)); };
    expect_true_slope(grad([&](X x) { return sum(fold(step, x, arange(2))); }), eye(3, f64));
  }

  TEST_CASE("and through other factorisations, or from two calls") {
    const OnDevice scope(Device::reference());
    using X = const Tensor&;
    const Tensor m = with_values(tensor({1., 2., 4.}, f64), {3, 3}, f64, true);
    const auto whitened = [&](X x) {
      const auto [w, v] = eigh(x);
      return std::pair{v / sqrt(w), matmul(dagger(v / sqrt(w)), m, v / sqrt(w))};
    };
    const std::vector<Map> spellings{
        [](X x) { return matmul(eigh(x).eigenvectors * log(eigvalsh(x)), dagger(eigh(x).eigenvectors)); },
        [&](X x) { return eigvalsh(whitened(x).second); },
        [&](X x) {
          const auto [basis, inner] = whitened(x);
          return matmul(basis, expm(-inner), dagger(basis));
        },
        [&](X x) {
          const auto [basis, inner] = whitened(x);
          return matmul(basis, cholesky_solve(cholesky(inner + eye(3, f64)), dagger(basis)));
        },
        [&](X x) { return matmul(inv(dagger(whitened(x).first)), inv(whitened(x).first)); }};
    for (std::size_t i = 0; i < spellings.size(); ++i) {
      INFO("spelling ", i);
      expect_true_slope(spellings[i], eye(3, f64));
    }
  }

  TEST_CASE("a limit that is not known is NaN") {
    const OnDevice scope(Device::reference());
    using X = const Tensor&;
    const auto root = [](const Eigenpairs& found) {
      return matmul(found.eigenvectors * sqrt(found.eigenvalues), dagger(found.eigenvectors));
    };
    const Map plain = [&](X x) { return sum(sin(root(eigh(x)))); };
    const Map distant = [&](X x) { return sum(sin(root(checkpoint([](X a) { return eigh(a); })(x)))); };
    const Tensor distinct = with_values(tensor({1., 2., 3.}, f64), {3, 3}, f64, true);
    for (const Map& f : {plain, distant}) {
      const Tensor second = jvp(vmap(grad(f)), stack({distinct, eye(3, f64)}), ones({2, 3, 3}, f64)).second;
      CHECK(distance(second[0], jvp(grad(f), distinct, ones({3, 3}, f64)).second) < 1e-13);
      CHECK(std::isnan(second[1][1][0].item<double>()));
    }
    const Map chained = [&](X x) {
      const auto [w, v] = eigh(x);
      return sum(matmul(v, root(eigh(matmul(dagger(v * w), v * w))), dagger(v)));
    };
    CHECK(std::isnan(grad(chained)(eye(3, f64))[1][0].item<double>()));
  }

  TEST_CASE("a region with no second derivative gives NaN at repeated values, and only there") {
    const OnDevice scope(Device::reference());
    using X = const Tensor&;
    const auto on_host = [](HostOpRules rules) {
      const auto function = [](HostInputs in, HostOutputs out) {
        std::ranges::transform(in[0].elements<double>(), out[0].elements<double>().begin(),
                               [](double x) { return std::exp(x); });
      };
      return HostOp("exp", [](const TensorTypes& inputs) { return inputs; }, function, std::move(rules));
    };
    const HostOp last = on_host({});
    const HostOp once = on_host({.gradient = [=](const auto& cotangents, const auto&, const auto& inputs) {
      return std::vector{cotangents[0] * last(inputs[0])};
    }});
    const Map f = [&](X x) {
      const auto [w, v] = eigh(x);
      return checkpoint([&](X a, X b) { return sum(once(matmul(b * log(a), dagger(b)))); })(w, v);
    };
    expect_true_slope(f, with_values(tensor({1., 2., 3.}, f64), {3, 3}, f64, true));
    CHECK(std::isnan(grad(f)(eye(3, f64))[1][0].item<double>()));
    CHECK(std::isnan(jvp(f, eye(3, f64), ones({3, 3}, f64)).second.item<double>()));
  }

  TEST_CASE("and at repeated or vanishing singular values") {
    const OnDevice scope(Device::reference());
    const auto of_values = [](const Map& f) -> Map {
      return [f](const Tensor& x) {
        const Svd found = svd(x, {.full_matrices = false});
        return matmul(found.u * f(found.s), found.vh);
      };
    };
    for (const DType dtype : {f64, c128}) {
      for (const Shape& sides : {Shape{3, 3}, Shape{5, 3}, Shape{3, 5}}) {
        const Tensor tied = with_values(tensor({2., 2., 2.}, f64), sides, dtype);
        const Tensor flat = with_values(tensor({2., 2., 0.}, f64), sides, dtype);
        const Tensor b = noise({sides[0]}, dtype, 5);
        expect_true_slope(of_values([](const Tensor& s) { return ones_like(s); }), tied);
        expect_true_slope(of_values([](const Tensor& s) { return tanh(s); }), flat);
        expect_true_slope(grad([](const Tensor& x) { return matrix_norm(x, {.ord = "nuc"}); }), tied);
        expect_true_slope([](const Tensor& x) { return pinv(x); }, tied);
        expect_true_slope([&](const Tensor& x) { return lstsq(x, b).solution; }, tied);
        expect_true_slope([](const Tensor& x) { return pinv(x, {.rtol = 0.01}); }, flat);
        expect_true_slope([&](const Tensor& x) { return lstsq(x, b, {.rtol = 0.6}).solution; },
                          with_values(tensor({2., 2., 1.}, f64), sides, dtype));
      }
    }
  }

  TEST_CASE("compiled code finds the slope of a square root at the identity") {
    const auto root = [](const Tensor& x) {
      const auto [w, v] = eigh(x, {.symmetrize = true});
      return matmul(v * sqrt(w), matrix_transpose(v));
    };
    const Tensor weights = tensor({{1.f, 2.f}, {6.f, 8.f}});
    expect(grad([&](const Tensor& x) { return sum(root(x) * weights); })(eye(2, f32)), {0.5, 2, 2, 4}, 1e-6);

    const auto in_region = [](const Tensor& x) {
      const auto [w, v] = checkpoint([](const Tensor& a) { return eigh(a, {.symmetrize = true}); })(x);
      return checkpoint(
          [](const Tensor& a, const Tensor& b) { return matmul(b * sqrt(a), matrix_transpose(b)); })(w, v);
    };
    expect(jvp(in_region, eye(2, f64), tensor({{0., 4.}, {4., 0.}}, f64)).second, {0, 2, 2, 0}, 1e-14);
  }
}

}  // namespace weft::testing::spectra_behaviour

// Every route must be backward stable on matrices that are made to be hard. The checks are plain loops on the
// host, which compile nothing.
#include <complex>
#include <functional>
#include <numbers>
#include <string>

#include "check.h"
#include "tests/host/fresh_process.h"
#include "tests/support/harness.h"

namespace weft::testing::spectra_stability {
namespace {

using Number = std::complex<double>;

// One matrix of a batch.
struct Matrix {
  const Number* first;
  int height;
  int width;

  Number operator()(int i, int j) const { return first[i * width + j]; }
  [[nodiscard]] double greatest() const {
    double found = 0;
    for (int i = 0; i < height * width; ++i) found = std::max(found, std::abs(first[i]));
    return found;
  }
};

// A batch on the host. One of vectors counts as rows.
struct Matrices {
  Matrices(const HostTensor& real_parts, const HostTensor& imaginary_parts) : sizes(real_parts.shape) {
    for (std::size_t i = 0; i < real_parts.elements.size(); ++i)
      elements.emplace_back(real_parts.elements[i].to_double(), imaginary_parts.elements[i].to_double());
  }

  Matrix operator[](int item) const {
    const auto height = static_cast<int>(sizes.size() == 3 ? sizes[1] : 1);
    const auto width = static_cast<int>(sizes.back());
    return {elements.data() + std::ptrdiff_t{item} * height * width, height, width};
  }

  std::vector<Number> elements;
  Sizes sizes;
};

struct Kind {
  std::string name;
  std::function<Number(int i, int j, Number noise)> element;
  bool is_unbalanced = false;  // Its rows differ from its columns by orders of magnitude.
};

// `reach` is the exponent near which the type ends.
std::vector<Kind> hard_kinds(int side, int reach) {
  const auto grade = [=](int i) { return std::ldexp(1, -i * reach / (3 * side)); };
  const auto whole = [](Number x) { return Number(std::round(x.real() * 0.7), std::round(x.imag() * 0.7)); };
  return {
      {"random", [](int, int, Number x) { return x; }},
      {"zeros", [](int, int, Number) { return 0; }},
      {"ones", [](int, int, Number) { return 1; }},
      {"identity", [](int i, int j, Number) { return i == j ? 1 : 0; }},
      {"near identity", [](int i, int j, Number x) { return (i == j ? 1.0 : 0.0) + x * 1e-7; }},
      {"rank 2", [](int i, int j, Number) { return i + j; }},
      {"huge", [=](int, int, Number x) { return x * std::ldexp(1, reach - 7); }},
      {"tiny", [=](int, int, Number x) { return x * std::ldexp(1, 7 - reach); }},
      {"graded down", [=](int i, int j, Number x) { return x * grade(i) * grade(j); }},
      {"graded up", [=](int i, int j, Number x) { return x * grade(side - i) * grade(side - j); }},
      {"graded rows", [=](int i, int, Number x) { return x * grade(side - i); }, true},
      {"Jordan", [](int i, int j, Number) { return j == i || j == i + 1 ? 1 : 0; }},
      {"shift down", [](int i, int j, Number) { return i == j + 1 ? 1 : 0; }},
      {"shift up", [](int i, int j, Number) { return j == i + 1 ? 1 : 0; }},
      {"cycle", [=](int i, int j, Number) { return i == (j + 1) % side ? 1 : 0; }},
      {"skew", [](int i, int j, Number) { return std::abs(i - j) == 1 ? i - j : 0; }},
      {"Wilkinson",
       [=](int i, int j, Number) { return i == j                 ? std::abs(i - side / 2)
                                          : std::abs(i - j) == 1 ? 1
                                                                 : 0; }},
      {"Hilbert", [](int i, int j, Number) { return 1.0 / (i + j + 1); }},
      {"sparse", [=](int, int, Number x) { return whole(x); }},
      {"sparse band", [=](int i, int j, Number x) { return std::abs(i - j) <= 1 ? whole(x * 1.5) : 0; }},
      {"wild band", [](int i, int j, Number x) { return std::abs(i - j) <= 1 ? std::pow(x, 21) : 0; }, true},
      {"NaN", [](int i, int j, Number x) { return i + j == 0 ? Number(not_a_number) : x; }},
      {"infinite", [](int i, int j, Number x) { return i + j == 0 ? Number(inf) : x; }},
  };
}

using Measure = std::function<double(Matrix, const std::vector<Matrix>&)>;

// Some matrices of each kind, and how near their factors must come.
struct Batch {
  Batch(DType dtype, int height, int width, bool is_hermitian = false)
      : kinds(hard_kinds(std::max(height, width), ir::real_type(dtype) == f64 ? 1023 : 127)),
        count(static_cast<int>(kinds.size() * setting("WEFT_SPECTRA_ROUNDS", height < 64 ? 2 : 1))),
        bound(epsilon(ir::real_type(dtype)) * 4 * (height + width)) {
    Random random(height);
    const auto draw = [&] { return std::ldexp(static_cast<double>(random.bits()), -63); };
    std::vector<Number> all;
    for (int item = 0; item < count; ++item) {
      const std::size_t corner = all.size();
      for (int i = 0; i < height * width; ++i) {
        const Number noise{draw(), ir::is_complex(dtype) ? draw() : 0};
        all.push_back(kinds[item % kinds.size()].element(i / width, i % width, noise));
      }
      for (std::size_t i = 0; is_hermitian && i < all.size() - corner; ++i) {
        const std::size_t mirror = i % width * width + i / width;
        if (mirror >= i)
          all[corner + i] = mirror == i ? all[corner + i].real() : std::conj(all[corner + mirror]);
      }
    }
    const auto parts = [&](bool imaginary) {
      return HostTensor::generate(ir::real_type(dtype), {count, height, width},
                                  [&, next = all.begin()]() mutable {
                                    const Number x = *next++;
                                    return ir::Literal::from_double(imaginary ? x.imag() : x.real());
                                  })
          .upload();
    };
    given = ir::is_complex(dtype) ? make_complex(parts(false), parts(true)) : parts(false);
  }

  // Calls `measure` for each finite matrix, and expects NaN in all `results` of the others.
  void check(const Tensors& results, const Measure& measure, const Measure& if_unbalanced = {}) const {
    Tensors parts;
    for (const Tensor& result : results) parts.insert(parts.end(), {real(result), imag(result)});
    parts.insert(parts.end(), {real(given), imag(given)});
    const HostTensors read = FreshCache().evaluate(parts);
    const Matrices matrices(read.end()[-2], read.back());
    std::vector<Matrices> found;
    found.reserve(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) found.emplace_back(read[2 * i], read[2 * i + 1]);
    for (int item = 0; item < count; ++item) {
      std::vector<Matrix> own;
      own.reserve(found.size());
      for (const Matrices& result : found) own.push_back(result[item]);
      const auto has_nan = [](Matrix x) { return std::isnan(x(x.height - 1, x.width - 1).real()); };
      const Kind& kind = kinds[item % kinds.size()];
      INFO(ir::name(given.dtype()), given.shape(), ", item ", item, ": ", kind.name);
      if (std::isfinite(matrices[item](0, 0).real())) {
        CHECK((kind.is_unbalanced && if_unbalanced ? if_unbalanced : measure)(matrices[item], own) <= bound);
      } else {
        CHECK(std::ranges::all_of(own, has_nan));
      }
    }
  }

  std::vector<Kind> kinds;
  int count;
  double bound;
  Tensor given;
};

// The greatest magnitude of `element`, or infinity if one is NaN.
double worst(int height, int width, const std::function<Number(int, int)>& element) {
  double found = 0;
  for (int i = 0; i < height * width; ++i) {
    const double size = std::abs(element(i / width, i % width));
    found = std::isnan(size) ? HUGE_VAL : std::max(found, size);
  }
  return found;
}

Number total(int count, const auto& term) {
  Number sum;
  for (int k = 0; k < count; ++k) sum += term(k);
  return sum;
}

double from_orthonormal(int count, int length, const auto& element) {
  return worst(count, count, [&](int i, int j) {
    return total(length, [&](int k) { return std::conj(element(k, i)) * element(k, j); }) -
           (i == j ? 1.0 : 0.0);
  });
}

// Infinity unless a nearly greatest element of each vector is real and positive.
double from_usual_phases(int count, int length, const auto& element) {
  return worst(1, count, [&](int, int j) {
    const double greatest = worst(length, 1, [&](int i, int) { return element(i, j); });
    for (int i = 0; i < length; ++i) {
      if (element(i, j).imag() == 0 && element(i, j).real() > 0.989 * greatest) return 0.0;
    }
    return HUGE_VAL;
  });
}

double eigenpair_error(Matrix a, const std::vector<Matrix>& found) {
  const Matrix w = found[0];
  const Matrix v = found[1];
  const int n = a.height;
  const double unit = std::max({a.greatest(), w.greatest(), 1e-308});
  const auto key = [](Number x) { return std::pair(x.real(), x.imag()); };
  CHECK(std::ranges::is_sorted(w.first, w.first + n, {}, key));
  const auto residual = [&](int i, int j) {
    return total(n, [&](int k) { return a(i, k) / unit * v(k, j); }) - v(i, j) * (w(0, j) / unit);
  };
  const auto length = [&](int, int j) { return total(n, [&](int k) { return std::norm(v(k, j)); }) - 1.0; };
  return std::max({worst(n, n, residual), worst(1, n, length), from_usual_phases(n, n, v)});
}

double triplet_error(Matrix a, const std::vector<Matrix>& found) {
  const Matrix u = found[0];
  const Matrix s = found[1];
  const Matrix vh = found[2];
  const double unit = std::max(s.greatest(), 1e-308);
  CHECK(std::ranges::is_sorted(s.first, s.first + s.width, {}, [](Number x) { return -x.real(); }));
  CHECK(s(0, s.width - 1).real() >= 0);
  const auto v = [&](int i, int j) { return std::conj(vh(j, i)); };
  const auto residual = [&](int i, int j) {
    return total(s.width, [&](int k) { return u(i, k) * (s(0, k) / unit) * vh(k, j); }) - a(i, j) / unit;
  };
  return std::max({worst(a.height, a.width, residual), from_orthonormal(u.width, u.height, u),
                   from_orthonormal(vh.height, vh.width, v), from_usual_phases(vh.height, vh.width, v)});
}

struct Problem {
  DType dtype;
  int height;
  int width = height;
};

// In lanes up to 256 elements. Beyond, by LAPACK if there is one.
const std::vector<Problem> square_problems{{f32, 9}, {c128, 3}, {f64, 17}, {c64, 17}};

void check_eigh(const Batch& batch) {
  const auto [w, v] = eigh(batch.given);
  batch.check({w, v}, [](Matrix a, const std::vector<Matrix>& found) {
    return std::max(eigenpair_error(a, found), from_orthonormal(a.width, a.width, found[1]));
  });
}

void check_eig(const Batch& batch) {
  const auto [w, v] = eig(batch.given);
  // Balancing leaves residuals that are small beside the balanced matrix, and not beside the given one.
  batch.check({w, v}, eigenpair_error, [](Matrix a, const std::vector<Matrix>& found) {
    return std::abs(total(a.width, [&](int i) { return a(i, i) - found[0](0, i); })) / a.greatest();
  });
}

void check_svd(const Problem& problem) {
  const Batch batch(problem.dtype, problem.height, problem.width);
  const auto [u, s, vh] = svd(batch.given, {.full_matrices = problem.dtype != f32});
  batch.check({u, s, vh}, triplet_error);
}

// The interpreter has one algorithm for all sides, and OpenCL takes long to compile.
bool has_no_lapack() { return default_device() == Device::cpu() && is_fresh_process({"WEFT_LAPACK=none"}); }

}  // namespace

TEST_SUITE("spectra") {
  TEST_CASE("eigh is stable on hard matrices") {
    for (const auto& [dtype, n, width] : square_problems) check_eigh(Batch(dtype, n, width, true));
  }

  TEST_CASE("eig is stable on hard matrices") {
    for (const auto& [dtype, n, width] : square_problems) check_eig(Batch(dtype, n, width));
  }

  TEST_CASE("svd is stable on hard matrices") {
    const std::vector<Problem> problems{{f32, 16},     {c128, 3, 4},  {f64, 5, 2},   {f32, 23, 12},
                                        {f64, 12, 23}, {c64, 12, 23}, {c128, 23, 12}};
    for (const Problem& problem : problems) check_svd(problem);
  }

  TEST_CASE("without LAPACK, a large eigh is stable") {
    if (has_no_lapack()) check_eigh(Batch(c128, 70, 70, true));
  }

  TEST_CASE("without LAPACK, one blocked plan serves every side") {
    if (!has_no_lapack()) return;
    const auto laplacian = [](int n) {
      const Tensor a = 2 * eye(n, f64) - (abs(arange(n) - unsqueeze(arange(n), 1)) == 1).to(f64);
      eval(a);
      return dynamic(dynamic(a, 0, "n"), 1, "n");
    };
    const auto spectrum = jit([](const Tensor& a) { return eigvalsh(a); });
    CHECK(dump(eigvalsh(laplacian(70)), Stage::plan).find("tiled_matmul") != std::string::npos);
    eval(spectrum(laplacian(70)));
    for (const int n : {0, 1, 2, 17, 144, 300}) {
      const Tensor a = laplacian(n);
      const NoCompiles ban;
      const std::vector<double> values = spectrum(a).to_vector<double>();
      REQUIRE(std::ssize(values) == n);
      for (int i = 0; i < n; ++i)
        CHECK(std::abs(values[i] - 2 + 2 * std::cos(std::numbers::pi * (i + 1) / (n + 1))) < 1e-13);
    }
  }

  TEST_CASE("without LAPACK, a large svd is stable") {
    if (has_no_lapack()) check_svd({f32, 67, 83});
  }

  TEST_CASE("without LAPACK, a large eig is stable") {
    if (has_no_lapack()) check_eig(Batch(f32, 66, 66));
  }
}

}  // namespace weft::testing::spectra_stability

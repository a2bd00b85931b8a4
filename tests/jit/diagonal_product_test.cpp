// Products with diagonal matrices, and the Jacobians that begin with one.
#include <cmath>
#include <string>
#include <vector>

#include "check.h"
#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

bool is_scaling(const Tensor& product) {
  return dump(product, Stage::optimized).find("matmul %") == std::string::npos;
}

TEST_CASE("a product with a diagonal matrix is a scaling, with the same NaNs") {
  for (const bool marked : {false, true}) {
    const auto products = [&](Device device) {
      const auto mark = [&](const Tensor& x, int axis) { return marked ? dynamic(x, axis, "n") : x; };
      const Tensor d = mark(whole_numbers({70}, device), 0);
      const Tensor x = mark(whole_numbers({70, 20}, device), 0);
      const Tensor wild = where((arange(20) == 3) & (unsqueeze(arange(x.shape(0)), 1) == 5), INFINITY, x);
      const Tensor spoilt = eye(d.shape(0)) * where(arange(d.shape(0)) == 7, INFINITY, d);
      return std::vector{matmul(diag(d), wild), matmul(matrix_transpose(wild), diag(d)), matmul(spoilt, x),
                         matmul(matrix_transpose(x), spoilt), matmul(unsqueeze(diag(d), 1), x)};
    };
    check_against_reference([&](Device device) {
      std::vector<Tensor> all = products(device);
      for (Tensor& product : all) product = where(isnan(product), 99, product);
      return all;
    });
    for (const Tensor& product : products(Device::cpu())) CHECK(is_scaling(product));
  }
}

TEST_CASE("a product with any other mask stays one") {
  const Tensor x = whole_numbers({70, 70}, Device::cpu());
  for (const Tensor& mask : {diag(ones({69}), 1), tril(x), flip(eye(70), 0), eye(70) + 1,
                             where(eye(70) > 0, 0, x), reshape(eye(35, 140), {70, 70})})
    CHECK(!is_scaling(matmul(mask, x)));
}

TEST_CASE("the Jacobian of a layer takes no product") {
  for (const JacobianMode mode : {JacobianMode::forward, JacobianMode::reverse}) {
    const auto slopes = [&](Device device) {
      const Tensor w = whole_numbers({80, 70}, device);
      return jacobian([&](const Tensor& x) { return square(matmul(w, x)); },
                      {.mode = mode})(whole_numbers({70}, device));
    };
    check_against_reference([&](Device device) { return std::vector{slopes(device)}; });
    CHECK(is_scaling(slopes(Device::cpu())));
  }
}

TEST_CASE("the Hessian of a chain of terms stores no matrix but its result") {
  const auto curvature = [](Device device) {
    return hessian([](const Tensor& x) {
      return sum(100 * square(slice(x, 0, 1, 60) - square(slice(x, 0, 0, 59))));
    })(whole_numbers({60}, device));
  };
  check_against_reference([&](Device device) { return std::vector{curvature(device)}; });
  CHECK(dump(curvature(Device::cpu()), Stage::plan).find("[60,1,59] temporary") == std::string::npos);
}

}  // namespace
}  // namespace weft::planned

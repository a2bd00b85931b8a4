#include <weft/weft.h>

#include "tests/backends/fuzz/generators.h"

namespace weft::testing::fuzz {
namespace {

// Any small numbers, scaled and added to a diagonal that rises, are a matrix whose values lie well apart.
void decompose_matrix(Builder& b) {
  Random& random = b.random();
  Extents shape(2, constant(random.between(1, 3)));
  if (random.chance(40)) shape.insert(shape.begin(), constant(random.between(1, 9)));
  const DType dtype = random.among({f32, f64});
  const auto fits = [&](const Value& v) { return v.shape == shape && v.exact() && v.bound.magnitude <= 4; };
  const Value x = b.partner(dtype, fits, shape);
  require(x.bound.magnitude <= 4);

  const auto finite = b.make_finite();
  const auto matrix = [=](X t) { return diag(arange(1, t[0].shape(-1) + 1, dtype)) + finite(t[0]) / 64; };
  const auto exponential = [](const Tensor& a) { return expm(a / 2); };
  const Builder::Op op = random.among<Builder::Op>({
      [=](X t) { return eigh(matrix(t)).eigenvectors; },
      [=](X t) { return eigvalsh(matrix(t)); },
      [=](X t) { return real(eig(matrix(t)).eigenvectors); },
      [=](X t) { return real(eigvals(matrix(t))); },
      [=](X t) { return svd(matrix(t)).u; },
      [=](X t) { return svdvals(matrix(t)); },
      [=](X t) { return pinv(matrix(t)); },
      [=](X t) { return lstsq(matrix(t), matrix_transpose(matrix(t))).solution; },
      [=](X t) { return exponential(matrix(t)); },
      [=](X t) { return jvp(exponential, matrix(t), matrix(t) / 2).second; },
  });
  b.add({x}, op, {8, 8 * 10 * working_accuracy(dtype)});
}

}  // namespace

Generators spectra_generators() { return {{"decompose_matrix", 2, decompose_matrix}}; }

}  // namespace weft::testing::fuzz

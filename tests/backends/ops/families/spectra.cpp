#include <weft/weft.h>

#include <cmath>

#include "tests/backends/ops/family.h"

namespace weft::testing::spectra_cases {
namespace {

Tensor row_numbers(const Tensor& x) { return unsqueeze(arange(x.shape(-2)), -1); }

// Its values lie well apart, so its vectors are well conditioned.
Tensor spread_out(const Tensor& x) {
  const Tensor row = row_numbers(x);
  return (x / 16 + where(row == arange(x.shape(-1)), row + 8, 0)) / 8;
}

// Likewise, in conjugate pairs.
Tensor spiralling(const Tensor& x) {
  const Tensor row = row_numbers(x);
  const Tensor column = arange(x.shape(-1));
  const Tensor pair = floor_divide(row, 2);
  return (x / 16 + where(pair == floor_divide(column, 2), where(row == column, pair, row - column), 0)) / 8;
}

Tensors of_eigh(const Tensor& x) {
  const auto [w, v] = eigh(spread_out(x));
  return {w, v, eigvalsh(spread_out(x), {.lower = false})};
}

Tensors of_eig(const Tensor& x) {
  const auto [w, v] = eig(spiralling(x));
  return {real(w), imag(w), real(v), imag(v), imag(eigvals(spiralling(x)))};
}

Tensors of_svd(const Tensor& x) {
  const auto [u, s, vh] = svd(spread_out(x), {.full_matrices = false});
  return {u, s, vh, svdvals(spread_out(x))};
}

Tensors of_lstsq(const Tensor& x, const Tensor& y) {
  const LeastSquares fit = lstsq(spread_out(x), y);
  return {fit.solution, fit.residuals, pinv(spread_out(x)), matrix_rank(spread_out(x))};
}

Tensors of_expm(const Tensor& x, const Tensor& y) {
  const auto [value, slope] =
      jvp([](const Tensor& a) { return expm(a / sqrt(full({}, 4 * a.shape(-1), a.dtype()))); }, x, y);
  return {value, slope};
}

// clang-format off
const Family family{
  {"eigh",  "mild[n,n]",           {f64}, factorised, OP(of_eigh(x))},
  {"eig",   "mild[n,n]",           {f64}, factorised, OP(of_eig(x))},
  {"svd",   "mild[m,n]",           {f64}, factorised, OP(of_svd(x))},
  {"lstsq", "mild[2n,n] mild[2n]", {f64}, factorised, OP(of_lstsq(x, y))},
  {"expm",  "mild[n,n] mild[n,n]", {f64}, factorised, OP(of_expm(x, y))},
  {"vector_norm", "mild[m,n]", {f32, f64, bf16, i32}, relative,
   OP(norm(x), vector_norm(x, {.ord = 1, .axis = 0}), vector_norm(x, {.ord = 3, .axis = -1, .keepdims = true}),
      vector_norm(x, {.ord = -0.5}), vector_norm(x, {.ord = INFINITY, .axis = -1}), vector_norm(x, {.ord = 0}))},
  {"matrix_norm", "mild[m,n]", wide, relative,
   OP(matrix_norm(x), matrix_norm(x, {.ord = 1}), norm(x, {.ord = INFINITY, .axis = {1, 0}, .keepdims = true}))},
  {"products", "mild[m,n] mild[n]", plain, value,
   OP(vecdot(x, y), kron(x, y), tensordot(x, y, 1), tensordot(x, x, {1, 0}, {-1, 0}), cross(stack({x, x * x, -x}), unsqueeze(stack({y, y + 1, y * y}), 1), 0))},
  {"matrix_power", "mild[b,n,n]", plain, value, OP(matrix_power(x, 3), matrix_power(x, 0))},
};
// clang-format on

}  // namespace
}  // namespace weft::testing::spectra_cases

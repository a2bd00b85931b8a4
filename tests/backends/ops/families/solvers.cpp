#include <weft/weft.h>

#include "tests/backends/ops/family.h"

namespace weft::testing::solvers_cases {
namespace {

// From mild numbers, matrices of any shape so near the identity that their condition is below 3.
Tensor near_identity(const Tensor& x) {
  return eye(x.shape(-2), x.shape(-1)) + x / (8 * (x.shape(-2) + x.shape(-1)) + 8);
}

// The same upside down, so that an elimination swaps rows.
Tensor needs_pivots(const Tensor& x) { return flip(near_identity(x), -2); }

// Its diagonal is far from 0, where a reflection would change its sign.
Tensor leaning(const Tensor& x) { return near_identity(x + 0.125) * -2; }

// Complex matrices from two real ones.
Tensor twisted(const Tensor& real_part, const Tensor& y) {
  return make_complex(real_part, y / (8 * (y.shape(-2) + y.shape(-1)) + 8));
}

Tensors listed(const auto& tuple) {
  return std::apply([](const auto&... each) { return Tensors{each...}; }, tuple);
}

Tensors in_parts(const Tensors& all) {
  Tensors parts;
  for (const Tensor& z : all) parts.insert(parts.end(), {real(z), imag(z)});
  return parts;
}

// clang-format off
const Family family{
  {"lu",          "mild[m,n]",               wide, factorised, OP(listed(lu(needs_pivots(x))))},
  {"lu_factor",   "mild[n,n]",               wide, factorised,
   OP(lu_factor(needs_pivots(x)).first, lu_factor(needs_pivots(x)).second, std::get<0>(lu(needs_pivots(x), {.p_indices = true})))},
  {"lu_solve",    "mild[n,n] mild[n]",       wide, factorised,
   OP(lu_solve(lu_factor(needs_pivots(x)).first, lu_factor(needs_pivots(x)).second, y),
      lu_solve(lu_factor(needs_pivots(x)).first, lu_factor(needs_pivots(x)).second, y, {.transposed = true}))},
  {"qr",          "mild[m,n]",               wide, factorised, OP(listed(qr(leaning(x))))},
  {"qr_complete", "mild[n+2,n]",             wide, factorised, OP(listed(qr(leaning(x), QrMode::complete)))},
  {"cholesky_solve", "mild[n,n] mild[n]",    wide, factorised,
   OP(cholesky_solve(near_identity(x), y), cholesky_solve(cholesky(near_identity(x), {.upper = true}), y, {.upper = true}))},
  {"tridiagonal_solve", "mild[b,n] mild[n] mild[n]", wide, factorised,
   OP(tridiagonal_solve(x / 4, 4 + y / 4, x * y / 16, z))},
  {"complex_solve", "mild[n,n] mild[n,n]",   {f64}, factorised,
   OP(in_parts({solve(twisted(needs_pivots(x), y), x), cholesky(twisted(near_identity(x), y)),
                slogdet(twisted(needs_pivots(x), y)).first, slogdet(twisted(needs_pivots(x), y)).second}))},
  {"complex_qr",  "mild[n+1,n] mild[n+1,n]", {f64}, factorised, OP(in_parts(listed(qr(twisted(leaning(x), y), QrMode::complete))))},
};
// clang-format on

}  // namespace
}  // namespace weft::testing::solvers_cases

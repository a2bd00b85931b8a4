// Each case follows its namesake in solver_on_jax.py.

#include "solver_cases.h"

namespace weft::bench {
namespace {

Outputs solve_systems(const Inputs& v) { return {solve(v.at("a"), v.at("b"))}; }

Outputs cholesky_factors(const Inputs& v) { return {cholesky(v.at("a"))}; }

Outputs qr_factors(const Inputs& v) {
  const auto [q, r] = qr(v.at("a"));
  return {q, r};
}

Outputs grad_gaussian_process(const Inputs& v) {
  const auto misfit = [&](const Tensor& logarithms) {
    const Tensor p = exp(logarithms);
    const Tensor& x = v.at("x");
    const Tensor& y = v.at("y");
    const Tensor factor =
        cholesky(p[0] * exp(-square((unsqueeze(x, 1) - x) / p[1])) + p[2] * eye(x.shape(0)));
    return matmul(y, cholesky_solve(factor, y)) / 2 + sum(log(diagonal(factor)));
  };
  const auto [value, slope] = value_and_grad(misfit)(v.at("logarithms"));
  return {value, slope};
}

}  // namespace

std::vector<Case> solver_cases() {
  return {{"large_solve", jit(solve_systems)},
          {"large_cholesky", jit(cholesky_factors)},
          {"large_qr", jit(qr_factors)},
          {"batch_solve", jit(solve_systems)},
          {"batch_cholesky", jit(cholesky_factors)},
          {"batch_qr", jit(qr_factors)},
          {"grad_gaussian_process", jit(grad_gaussian_process)}};
}

}  // namespace weft::bench

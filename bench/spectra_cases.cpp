// Each follows its namesake in spectra_on_jax.py.

#include "spectra_cases.h"

namespace weft::bench {
namespace {

Outputs hermitian_pairs(const Inputs& in) {
  const auto [w, v] = eigh(in.at("a"));
  return {w, sum(square(v) * unsqueeze(tanh(w), -2), -1)};
}

Outputs singular_triplets(const Inputs& in) {
  const auto [u, s, vh] = svd(in.at("a"));
  return {s, sum(u * unsqueeze(tanh(s), -2) * matrix_transpose(vh), -1)};
}

Outputs general_pairs(const Inputs& in) {
  const auto [w, v] = eig(in.at("a"));
  return {mean(square(abs(v)) * unsqueeze(abs(w), -2), -1)};
}

Outputs exponentials(const Inputs& in) { return {expm(in.at("a"))}; }

Outputs large_lstsq(const Inputs& in) { return {lstsq(in.at("a"), in.at("b")).solution}; }

}  // namespace

std::vector<Case> spectra_cases() {
  return {
      {"large_eigh", jit(hermitian_pairs)},  {"batch_eigh", jit(hermitian_pairs)},
      {"large_svd", jit(singular_triplets)}, {"batch_svd", jit(singular_triplets)},
      {"large_eig", jit(general_pairs)},     {"batch_eig", jit(general_pairs)},
      {"large_expm", jit(exponentials)},     {"batch_expm", jit(exponentials)},
      {"large_lstsq", jit(large_lstsq)},
  };
}

}  // namespace weft::bench

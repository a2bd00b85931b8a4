#include "ir/spectra/spectra.h"

#include "ir/passes/factorisations/forms.h"
#include "ir/spectra/matrices.h"

namespace weft::ir::formula::spectra {
namespace {

Exprs spectral_results(const Operation& operation, const Exprs& operands) {
  const Expr a = operands.front();
  // clang-format off
  switch (operation.op) {
    case Op::eigh:     return hermitian_eigenpairs(a);
    case Op::eigvalsh: return {hermitian_eigenpairs(a)[0]};
    case Op::eig:      return general_eigenpairs(a);
    case Op::eigvals:  return {general_eigenpairs(a)[0]};
    case Op::svd:      return singular_triplets(a, operation.complete());
    case Op::svdvals:  return {singular_triplets(a, false)[1]};
    default:           return {exponential(a, operation.op == Op::expm ? Expr() : operands[1])};
  }
  // clang-format on
}

}  // namespace

Exprs expand(const Operation& operation, const Exprs& operands) {
  if (operation.op == Op::pinv || operation.op == Op::lstsq) return {operands.back()};
  const RegionBody results = [&](const Exprs& matrices) { return spectral_results(operation, matrices); };
  if (!is_small(operands.front())) return results(operands);
  return factorisation::by_item(operands, results);
}

}  // namespace weft::ir::formula::spectra

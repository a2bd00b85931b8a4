#include "ir/spectra/spectra.h"

#include "ir/passes/factorisations/forms.h"
#include "ir/spectra/matrices.h"

namespace weft::ir::formula::spectra {
namespace {

Exprs spectral_results(const Operation& operation, const Exprs& operands) {
  const Expr a = operands.front();
  // clang-format off
  switch (operation.op) {
    case Op::eigh: return hermitian_eigenpairs(a);
    case Op::eig:  return general_eigenpairs(a);
    case Op::svd:  return singular_triplets(a, operation.complete());
    default:       return {exponential(a, operation.op == Op::expm ? Expr() : operands[1])};
  }
  // clang-format on
}

}  // namespace

Exprs Expansions::of(const Operation& operation, const Exprs& operands) {
  if (operation.op == Op::pinv || operation.op == Op::lstsq) return {operands.back()};
  // What only the vectors need is dead code without them.
  if (operation.op == Op::eigvalsh) return {of({.op = Op::eigh}, operands)[0]};
  if (operation.op == Op::eigvals) return {of({.op = Op::eig}, operands)[0]};
  if (operation.op == Op::svdvals) return {of({.op = Op::svd, .ints = {0}}, operands)[1]};
  Exprs& known = known_[{operation.op, operation.op == Op::svd && operation.complete(), values_of(operands)}];
  if (!known.empty()) return known;
  const RegionBody results = [&](const Exprs& matrices) { return spectral_results(operation, matrices); };
  return known = is_small(operands.front()) ? factorisation::by_item(operands, results) : results(operands);
}

}  // namespace weft::ir::formula::spectra

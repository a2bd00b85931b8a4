#include "ir/passes/factorisations/expand.h"

#include "ir/passes/factorisations/forms.h"

namespace weft::ir::formula {

Exprs expand_factorisation(const Operation& operation, const Exprs& operands) {
  using namespace factorisation;
  const Expr a = operands.front();
  // clang-format off
  switch (operation.op) {
    case Op::solve:             return {solve_square(a, operands[1])};
    case Op::solve_triangular:  return {substitute(a, operands[1], Triangle::of(operation))};
    case Op::tridiagonal_solve: return {solve_tridiagonal(a, operands[1])};
    case Op::cholesky:          return {factorise_cholesky(a)};
    case Op::lu:                return factorise_lu(a);
    case Op::qr:                return factorise_qr(a, operation.complete());
    default:                    return {determinant(operation.op, a)};
  }
  // clang-format on
}

}  // namespace weft::ir::formula

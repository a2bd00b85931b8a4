#include "backends/lapack/claim.h"

#include "backends/lapack/solvers.h"
#include "backends/lapack/spectra.h"

namespace weft::lapack {

ir::Values claim(const jit::Offer& offer) {
  switch (offer.site.operation.op) {
    case ir::Op::eigh:
    case ir::Op::eigvalsh:
    case ir::Op::eig:
    case ir::Op::eigvals:
    case ir::Op::svd:
    case ir::Op::svdvals:
      return claim_spectrum(offer);
    case ir::Op::solve:
    case ir::Op::solve_triangular:
    case ir::Op::det:
    case ir::Op::slogdet:
    case ir::Op::cholesky:
    case ir::Op::lu:
    case ir::Op::qr:
      return claim_solver(offer);
    default:
      return {};
  }
}

}  // namespace weft::lapack

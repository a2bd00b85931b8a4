#include "backends/lapack/claim.h"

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
    default:
      return {};
  }
}

}  // namespace weft::lapack

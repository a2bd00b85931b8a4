#include "backends/lapack/claim.h"

namespace weft::lapack {

ir::Values claim(const jit::Offer& offer) {
  switch (offer.site.operation.op) {
    default:
      return {};
  }
}

}  // namespace weft::lapack

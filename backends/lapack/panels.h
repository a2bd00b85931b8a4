#pragma once

#include "backends/lapack/call.h"

// Factorisations of one item, as Call::run. A large matrix is cut into panels by its shape alone, and weft's
// own threads call the library for each. So no other pool spins against them, and their number changes no
// bit.
namespace weft::lapack {

/// Op::cholesky.
bool run_cholesky(const Item& item);
/// Op::lu, with the factors transposed.
bool run_lu(const Item& item);
/// Op::qr, with both factors transposed.
bool run_qr(const Item& item);
/// The same for r alone.
bool run_qr_without_q(const Item& item);
/// Op::solve_triangular.
bool run_substitution(const Item& item);
/// The same from the transposed matrix.
bool run_transposed_substitution(const Item& item);

}  // namespace weft::lapack

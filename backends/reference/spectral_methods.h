#pragma once

#include <complex>
#include <cstddef>
#include <vector>

// Plain algorithms for one finite matrix, all in complex f64. None is what generated code or LAPACK uses.
namespace weft::reference::spectral {

using Number = std::complex<double>;
using Vector = std::vector<Number>;
/// A matrix, as its columns.
using Columns = std::vector<Vector>;

/// Values with their vectors, which have length 1, in no order.
struct Spectrum {
  Vector values;
  Columns right;
  Columns left{};  ///< Of an SVD.
};

/// By Jacobi's rotations. Here and below, the squares of the elements must be in range.
Spectrum of_hermitian(Columns a);
/// By the explicit QR algorithm with one shift. The values are NaN if that fails.
Spectrum of_general(Columns a);
/// The reduced SVD of a matrix that is no wider than high, by Jacobi's rotations of its columns.
Spectrum of_tall(Columns a);
/// Adds to the orthonormal `basis` until it has `count` vectors of that `length`.
void extend(Columns& basis, std::size_t count, std::size_t length);
/// By halving, a Taylor series and squaring.
Columns exponential(Columns a);

}  // namespace weft::reference::spectral

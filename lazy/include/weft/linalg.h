#pragma once

#include <weft/factors.h>
#include <weft/tensor.h>

#include <string_view>
#include <utility>
#include <vector>

// A matrix is the last two axes of a tensor, and the axes before them are a batch.
namespace weft {

// ---- Products ----

/// The matrix product, by NumPy's rules: leading axes broadcast, and a vector acts as a row on the left
/// and as a column on the right. The types promote; two bools are a TypeError.
Tensor matmul(TensorRef a, const Tensor& b);

/// The product of three or more, from left to right.
template <std::convertible_to<const Tensor&>... Rest>
Tensor matmul(TensorRef a, const Tensor& b, const Tensor& c, const Rest&... rest) {
  return matmul(TensorRef(matmul(a, b), a.line), c, rest...);
}

/// Each element of the last axis of `a` times each of that of `b`, as a matrix. Leading axes broadcast.
Tensor outer(TensorRef a, const Tensor& b);
/// The sum of a diagonal of each matrix. A positive `offset` lies above the main one. The type is that of
/// `sum`.
Tensor trace(TensorRef x, const Dim& offset = 0);

/// The subscripts of an einsum, with the caller's line.
struct Subscripts {
  std::string_view text;  ///< The argument.
  SourceLine line;        ///< Where it was passed.

  /// From any text.
  template <std::convertible_to<std::string_view> Text>
  Subscripts(const Text& argument, SourceLine where = SourceLine::current()) : text(argument), line(where) {}
};

/// NumPy's einsum, such as "...ij,...j->...i". A letter names an axis, and those that the output lacks are
/// summed over. Without "->", the output is the ellipsis and then the letters that occur once, in ASCII
/// order. Subscripts that are malformed are a ValueError. The types promote; bools alone are a TypeError.
Tensor einsum(Subscripts subscripts, const std::vector<Tensor>& operands);
/// The same, with the operands as arguments.
template <std::convertible_to<const Tensor&>... Rest>
Tensor einsum(Subscripts subscripts, const Tensor& first, const Rest&... rest) {
  return einsum(subscripts, std::vector<Tensor>{first, rest...});
}

// ---- Square matrices. Integers and bools give f32. A singular matrix raises nothing: where there is no
// answer, the result holds NaN or an infinity. ----

/// The x for which matmul(a, x) is `b`, by elimination with partial pivoting. A `b` of rank 1 is a vector.
/// Any other holds matrices, and the batches broadcast.
Tensor solve(TensorRef a, const Tensor& b);

/// Which part of its matrix solve_triangular reads.
struct TriangularOptions {
  bool lower = false;          ///< The lower triangle, and not the upper one.
  bool unit_diagonal = false;  ///< Takes the diagonal to be ones, whatever it holds.
};
/// The same as solve, for one triangle of `a`. The rest is taken to be zeros, whatever it holds.
Tensor solve_triangular(TensorRef a, const Tensor& b, TriangularOptions options = {});

/// The inverse. To multiply by it, solve is faster and more accurate.
Tensor inv(TensorRef a);
/// The determinant, which is 1 for a side of 0.
Tensor det(TensorRef a);
/// The sign of the determinant and the logarithm of its magnitude, which do not overflow. For a singular
/// matrix they are 0 and minus infinity. The sign of a complex determinant is that over its magnitude.
std::pair<Tensor, Tensor> slogdet(TensorRef a);

}  // namespace weft

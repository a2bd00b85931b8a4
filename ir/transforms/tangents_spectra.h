#pragma once

#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {

/// The op that gives the values of `op` with their vectors, or nothing if it is no eigenproblem or SVD.
std::optional<Op> with_vectors(Op op);

/// Which of the results of such an op holds the values.
inline std::size_t place_of_values(Op op) { return op == Op::svd ? 1 : 0; }
/// Which of those `values` rounding cannot tell from another. Singular values tie with 0 too.
Expr tied_values(Op op, Expr values);
/// A bool: whether there are any, in the whole batch.
Expr has_tied_values(Op op, Expr values);

/// The derivatives of the results of Op::eigh, Op::eig or Op::svd. Each list has an item for each result.
struct SpectrumTangents {
  /// The tangents, less the turning of vectors among those of equal values, which is infinitely fast.
  Exprs tangents;
  /// A change of the values that would part all that are equal.
  Exprs parting;
  /// The turning that is left out, as it would be with the values so far apart.
  Exprs turning;
};
/// Those for the tangent `da` of the operand.
SpectrumTangents spectrum_tangents(const Operation& operation, const Exprs& results, Expr da);

/// The tangent of Op::pinv, Op::lstsq, Op::expm or Op::expm_frechet.
Expr matrix_function_tangent(const Application& at);

}  // namespace weft::ir::autodiff

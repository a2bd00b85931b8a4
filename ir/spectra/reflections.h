#pragma once

#include "ir/spectra/matrices.h"

// Scaling and Householder's reflections, which bring a matrix to the form that the QR algorithm starts from.
namespace weft::ir::formula::spectra {

/// The magnitudes that the algorithms work between, so that they can square without care.
struct WorkingRange {
  int top;       ///< The exponent of the greatest element of a scaled matrix.
  double floor;  ///< An element below this may be taken for 0. The square of its ratio to the top is normal.
  double vanishing;  ///< A sum of squares below this is ignored, since underflow may have cost it digits.

  /// That for the type of `x`.
  static WorkingRange of(Expr x);
};

/// Matrices that a power of two has brought to the top of that range. Zeros stand in for any that is not
/// finite.
class ScaledMatrices {
 public:
  explicit ScaledMatrices(Expr a);

  [[nodiscard]] Expr matrices() const { return matrices_; }  ///< The scaled ones.
  /// Makes the results of the flagged matrices NaN.
  void fail_where(Expr flags) { has_failed_ = has_failed_ | flags; }
  /// Their eigenvalues or singular values, as a vector, at the scale of the originals.
  [[nodiscard]] Expr values(Expr found) const;
  /// Their vectors.
  [[nodiscard]] Expr vectors(Expr found) const;

 private:
  Expr matrices_;
  Expr exponent_;
  Expr has_failed_;
};

/// The unitary matrix h = 1 - weight v v'.
struct Reflection {
  Expr vector;
  Expr weight;

  /// The one for which h' `column` is real at `pivot`, 0 below it, and as before above it.
  static Reflection clearing(Expr column, Expr pivot);
  /// The same for a vector that is `head` and then others, with that sum of `squares` in all. v is 1 and then
  /// the others times `vector`.
  static Reflection from_head(Expr head, Expr squares);

  [[nodiscard]] Expr times(Expr x) const;                                                           ///< h x.
  [[nodiscard]] Expr undone_on(Expr x) const { return Reflection{vector, conj(weight)}.times(x); }  ///< h' x.
  [[nodiscard]] Expr applied_after(Expr x) const;                                                   ///< x h.
};

/// Sequences of reflections. Shorter vectors reflect the last rows.
using Reflections = std::vector<Reflection>;
/// The product of them all, in order, and `x`.
Expr reflected(const Reflections& sequences, Expr x);

/// A matrix in a simpler form, and the reflections from each side that have made it so.
struct Reduction {
  Expr form;
  std::vector<Reflections> sides;

  /// From the form, and then the vectors and the weights of one sequence for each side.
  static Reduction of(const Exprs& results);
};
/// Takes `steps` on `a`. Each gives the next matrix, and then the vector and the weight for each side. It
/// must leave the rows and columns before its place as they are, but for rounding.
Reduction reduce_by_reflections(Expr a, const Size& steps, const StepBody& step);

}  // namespace weft::ir::formula::spectra

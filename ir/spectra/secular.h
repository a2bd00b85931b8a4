#pragma once

#include "ir/expr.h"

namespace weft::ir::formula::spectra {

/// The eigenproblem of a real diagonal matrix plus z z', for each group of its rows. Eigenvalues are the
/// roots of the secular equation, and each takes the place of the pole below it. Absolute errors are of the
/// order of 1, so the matrix must be scaled to the square of the WorkingRange.
///
/// No shape depends on the data. An element of z below 1 is ignored. Poles that nearly coincide are not
/// deflated, but parted: each is moved up by its rank. Those moves are kept apart from the poles, so the
/// differences of poles, on which orthogonality rests, keep all their digits.
class RankOneUpdate {
 public:
  /// All are columns. `groups` are integers that are equal within a group.
  RankOneUpdate(Expr poles, Expr z, Expr groups);

  /// The eigenvalues, as a column.
  [[nodiscard]] Expr values() const { return values_; }
  /// The eigenvectors, as rows.
  [[nodiscard]] Expr vectors() const { return unit_rows(directions_); }
  /// Those of m m', where m' m is the whole matrix. m has the roots of the poles on its diagonal, and z in
  /// each row that `is_z_row`. That must have the only pole of 0 that is not ignored in its group.
  [[nodiscard]] Expr left_vectors(Expr is_z_row) const;

 private:
  [[nodiscard]] Expr unit_rows(Expr x) const;

  Expr is_active_;  // Whether each element of z counts.
  Expr are_mates_;  // Whether two of them count, and share a group.
  Expr moved_;      // The poles after they have been parted.
  Expr values_;
  Expr directions_;  // z / (pole - root), with a row for each root.
};

}  // namespace weft::ir::formula::spectra

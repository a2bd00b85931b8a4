// Each form takes the transposed matrix, of which it reads the upper triangle, and finds the transposed
// factor row by row.
#include "ir/passes/factorisations/forms.h"

namespace weft::ir::formula::factorisation {
namespace {

// A row, from the matrix's own less what the earlier rows account for. `pivot` is its element `i`.
Expr cholesky_row(Expr residue, Expr pivot, const Arg& i) {
  const Expr root = sqrt(real(pivot));
  const Expr diagonal = cast(where(less(0, real(pivot)), root, not_a_number), residue.dtype());
  const Expr each = positions(residue, columns);
  const Expr up_to_diagonal = where(equal(each, i), diagonal, 0);
  return where(less(i, each), residue / cast(root, residue.dtype()), up_to_diagonal);
}

// With `skips_zeros` a row starts at the diagonal. That halves the work if lanes run across a batch, but
// would only misalign those that run along the row.
Expr cholesky_unrolled(Expr a, bool skips_zeros) {
  Exprs found;
  Exprs whole;
  for (int i = 0; i < a.extent(rows).constant(); ++i) {
    const int start = skips_zeros ? i : 0;
    Expr residue = after(at(a, rows, i), columns, start);
    for (int earlier = 0; earlier < i; ++earlier) {
      const Expr row = after(found[earlier], columns, skips_zeros ? i - earlier : 0);
      residue = residue - conj(at(row, columns, i - start)) * row;
    }
    found.push_back(cholesky_row(residue, at(residue, columns, i - start), i - start));
    whole.push_back(after_zeros(found.back(), start));
  }
  return join(whole, rows);
}

Expr cholesky_in_loop(Expr a) {
  const auto step = [](const Exprs& arguments) {
    const Expr factor = arguments[0];  // Its rows from i down are still 0.
    const Expr i = arguments.back();
    const Expr residue = arguments[1] - reduce_rows(Op::reduce_sum, conj(at(factor, columns, i)) * factor);
    return Exprs{with_part(factor, rows, i, cholesky_row(residue, at(residue, columns, i), i))};
  };
  return loop(a.extent(rows), 1, {a.zeros(), unstack_rows(a)}, false, step).front();
}

Expr cholesky_in_panels(Expr a, std::int64_t width) {
  const auto step = [width](const Exprs& arguments) {
    const Expr factor = arguments[0];
    const Expr top = arguments.back() * static_cast<double>(width);
    const Expr residue = arguments[1] - matmul(adjoint(at(factor, columns, top, width)), factor);
    const Expr head = cholesky_in_loop(at(residue, columns, top, width));
    const Expr beside =
        where(less(positions(factor, columns), top), 0, substitute(adjoint(head), residue, lower_triangle));
    return Exprs{with_part(factor, rows, top, with_part(beside, columns, top, head))};
  };
  const Expr whole = padded_by_identity(a, width);
  const Expr blocks = unstack_blocks(whole, width);
  return corner_of(loop(blocks.extent(0), 1, {whole.zeros(), blocks}, false, step).front(), a.extent(rows),
                   a.extent(columns));
}

}  // namespace

Expr factorise_cholesky(Expr a) {
  if (unrolls(a)) {
    const auto body = [by_item = runs_by_item({a})](const Exprs& x) {
      return Exprs{matrix_transpose(cholesky_unrolled(matrix_transpose(x[0]), by_item))};
    };
    return straight_line({a}, body).front();
  }
  const auto width = panel_width(a);
  const Expr turned = matrix_transpose(a);
  return matrix_transpose(width ? cholesky_in_panels(turned, *width) : cholesky_in_loop(turned));
}

}  // namespace weft::ir::formula::factorisation

// The matrix is balanced and brought to triangular form, whose eigenvectors follow by substitution.
#include "ir/spectra/conventions.h"
#include "ir/spectra/francis.h"
#include "ir/spectra/matrices.h"
#include "ir/spectra/reflections.h"
#include "ir/spectra/spectra.h"

namespace weft::ir::formula::spectra {
namespace {

// A column of the powers of two by which to shrink each row and stretch its column, so that both get about
// the same greatest element. All move at once, so each goes half of the way. `total` is what they have moved.
Expr balancing_moves(Expr a, Expr total) {
  const Expr sizes = rough_abs(a);
  const Expr row = fold(Op::reduce_max, sizes, across);
  const Expr column = matrix_transpose(fold(Op::reduce_max, sizes, down));
  const Expr gap = where(less(0, row) & less(0, column), exponent_of(row) - exponent_of(column), 0);
  const Expr quarter = op(Op::shift_right, {abs(gap), gap.filled(2)});
  const int furthest = sizes.dtype() == f64 ? 900 : 100;
  return maximum(minimum(where(less(gap, 0), -quarter, quarter), furthest - total), -furthest - total);
}

// inv(d) a d, whose eigenvalues rounding disturbs less, and a column of the exponents of d.
Exprs balanced(Expr a) {
  const Expr none = a.integer(0, i32).filled(0, with_last_axes(a, {a.extent(down), 1}));
  const auto step = [](const Exprs& state) {
    const DType dtype = real_type(state[0].dtype());
    const Expr factors = power_of_two(-state[2], dtype) * matrix_transpose(power_of_two(state[2], dtype));
    const Expr next = scaled(state[0], factors);
    return Exprs{next, state[1] + state[2], balancing_moves(next, state[1] + state[2])};
  };
  return iterate(
      4 * a.extent(down) + 32, {a, none, balancing_moves(a, a.integer(0, i32))},
      [](const Exprs& state) { return fold(Op::reduce_max, ~equal(state[2], 0), down); }, step);
}

// The square root of `square` that does not cancel in a sum with `other`.
Expr root_along(Expr square, Expr other) {
  if (is_complex(square.dtype())) {
    const Expr root = sqrt(square);
    return where(less(real(conj(other) * root), 0), -root, root);
  }
  const Expr root = sqrt(abs(square));
  const Expr is_imaginary = less(square, 0);
  return make_complex(where(is_imaginary, 0, where(less(other, 0), -root, root)),
                      where(is_imaginary, root, 0));
}

// The eigenvalues of the blocks of a Schur form, and the unitary g that makes them all triangular.
class DiagonalBlocks {
 public:
  explicit DiagonalBlocks(Expr form) {
    const DType dtype = complex_type(form.dtype());
    const Expr place = places(form, down);
    const Expr closes = ~equal(subdiagonal_of(form), 0);
    opens_ = neighbours(closes, 1) & less(place, last_place(form, down));
    const Expr top = where(closes, place - 1, place);
    const Expr bottom = where(opens_, place + 1, place);
    const Expr corner = elements_at(form, bottom, bottom);
    const Expr below = elements_at(form, bottom, top);
    const Expr half_gap = (elements_at(form, top, top) - corner) * 0.5;
    const Expr product = elements_at(form, top, bottom) * below;
    const Expr reach = cast(half_gap, dtype) + root_along(half_gap * half_gap + product, half_gap);

    const Expr first = cast(corner, dtype) + reach;
    Expr second = cast(corner, dtype) - where(equal(reach, 0), 0, cast(product, dtype) / reach);
    if (!is_complex(form.dtype())) second = where(equal(imag(first), 0), second, conj(first));
    values_ = where(opens_, first, where(closes, second, cast(corner, dtype)));

    // (reach, below) is an eigenvector for the first.
    const Expr unit = 1 / sqrt(squared_abs(reach) + squared_abs(below));
    const Expr cosine = scaled(reach, unit);
    const Expr sine = cast(scaled(below, unit), dtype);
    own_ = where(opens_, cosine, where(closes, conj(cosine), 1));
    other_ = where(opens_, sine, where(closes, -conj(sine), 0));
  }

  [[nodiscard]] Expr values() const { return values_; }  // A column.

  // The transpose of g, times `x`.
  [[nodiscard]] Expr mix_rows(Expr x) const {
    x = cast(x, own_.dtype());
    return own_ * x + other_ * where(opens_, neighbours(x, 1), neighbours(x, -1));
  }

 private:
  Expr values_;
  Expr opens_;  // Whether a row is the first of two.
  Expr own_;    // The diagonal of g.
  Expr other_;  // What else each of its columns holds.
};

// One more row of the eigenvectors of a triangular matrix. Equal eigenvalues are taken to lie a rounding
// apart, and a vector that grows for it is scaled back.
Exprs substitution_step(const Step& step) {
  const Expr vectors = step.carries[0];
  const Expr values = step.captures[1];
  const Expr i = step.place;
  const Expr weights = matrix_transpose(line_at(step.captures[0], down, i));
  const Expr pull = fold(Op::reduce_sum, where(less(i, places(vectors, down)), weights, 0) * vectors, down);
  const Expr gap = values - line_at(values, across, i);
  const Expr least = maximum(rough_abs(values) * spacing(values), WorkingRange::of(values).floor);
  const Expr divisor = where(less(rough_abs(gap), least), cast(least, gap.dtype()), gap);
  const Expr row =
      where(equal(places(vectors, across), i), 1, pull * scaled(conj(divisor), 1 / squared_abs(divisor)));
  return {scaled(where(equal(places(vectors, down), i), row, vectors), 1 / maximum(rough_abs(row), 1))};
}

Expr with_unit_columns(Expr x) {
  x = scaled(x, 1 / fold(Op::reduce_max, rough_abs(x), down));
  return scaled(x, 1 / sqrt(fold(Op::reduce_sum, squared_abs(x), down)));
}

}  // namespace

Exprs general_eigenpairs(Expr a) {
  const Exprs balance = balanced(a);
  ScaledMatrices problem(balance[0]);
  const BlockSchur schur = block_schur(problem.matrices());
  problem.fail_where(schur.has_failed);

  const DiagonalBlocks blocks(schur.form);
  const Expr triangle = conj(blocks.mix_rows(adjoint(blocks.mix_rows(matrix_transpose(schur.form)))));
  const Expr values = matrix_transpose(blocks.values());
  const Pass substitution{a.extent(down), {triangle.zeros()}, {}, {triangle, values}, true};
  Expr vectors =
      multiply(matrix_transpose(blocks.mix_rows(schur.basis)), run_pass(substitution, substitution_step)[0]);
  if (!is_complex(a.dtype()))
    vectors = make_complex(real(vectors), where(equal(imag(values), 0), 0, imag(vectors)));
  vectors = with_unit_columns(scaled(vectors, power_of_two(balance[1], real_type(a.dtype()))));
  const Exprs usual = usual_eigenpairs(blocks.values(), vectors);
  return {problem.values(usual[0]), problem.vectors(usual[1])};
}

}  // namespace weft::ir::formula::spectra

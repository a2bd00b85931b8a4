#include "ir/spectra/conventions.h"

#include "ir/spectra/matrices.h"

namespace weft::ir::formula::spectra {
namespace {

// Of squares. Symmetry often makes the greatest elements equal, and rounding must not choose among them.
constexpr double nearly_greatest = 0.99 * 0.99;

// A row of what to multiply each vector by.
Expr phases_for(Expr vectors, Expr is_leading) {
  const Expr leading = fold(Op::reduce_sum, where(is_leading, vectors, 0), down);
  if (!is_complex(vectors.dtype())) return where(less(leading, 0), -1, leading.filled(1));
  return scaled(conj(leading), 1 / sqrt(squared_abs(leading)));
}

// Adding 0 turns -0 into 0.
Expr turned_by(Expr vectors, Expr phases, Expr is_leading) {
  const Expr turned = vectors * phases + 0;
  return is_complex(turned.dtype()) ? make_complex(real(turned), where(is_leading, 0, imag(turned))) : turned;
}

}  // namespace

// Counting takes O(n^2), which is little beside a factorisation, and it runs in lanes.
Expr ascending_order(Expr values) {
  const Expr place = places(values, down);
  const auto precedes = [](Expr key, Expr otherwise) {
    const Expr other = matrix_transpose(key);
    return otherwise ? less(key, other) | (equal(key, other) & otherwise) : less(key, other);
  };
  Expr is_before = precedes(place, {});
  if (is_complex(values.dtype())) is_before = precedes(imag(values), is_before);
  const Expr ranks = fold(Op::reduce_sum, cast(precedes(real(values), is_before), i32), down);
  return fold(Op::reduce_max, where(equal(ranks, place), matrix_transpose(place), 0), across);
}

Expr leading_elements(Expr vectors) {
  const Expr squares = squared_abs(vectors);
  const Expr is_lesser = less(squares, fold(Op::reduce_max, squares, down) * nearly_greatest);
  const Expr place = places(vectors, down);
  return equal(place, fold(Op::reduce_min, where(is_lesser, last_place(vectors, down), place), down));
}

Expr with_usual_phases(Expr vectors) {
  const Expr is_leading = leading_elements(vectors);
  return turned_by(vectors, phases_for(vectors, is_leading), is_leading);
}

Exprs usual_eigenpairs(Expr values, Expr vectors) {
  const Expr order = ascending_order(values);
  const Expr sorted = as_vector(rows_at(values, order)) + 0;
  return {sorted, with_usual_phases(matrix_transpose(rows_at(matrix_transpose(vectors), order)))};
}

Exprs usual_triplets(Expr u, Expr values, Expr v) {
  const Size count = values.extent(-1);
  const int axis = u.rank() + across;
  const Expr leads_v = leading_elements(v);
  const Expr of_v = phases_for(v, leads_v);
  Expr turned_u = u * pad(slice(of_v, axis, 0, count), axis, 0, u.extent(across) - count) + 0;
  if (u.extent(across) != count)
    turned_u = where(less(places(u, across), u.integer(count, i32)), turned_u, with_usual_phases(u));
  return {turned_u, values, adjoint(turned_by(v, of_v, leads_v)) + 0};
}

}  // namespace weft::ir::formula::spectra

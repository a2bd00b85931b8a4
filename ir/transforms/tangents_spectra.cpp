#include "ir/transforms/tangents_spectra.h"

#include "ir/spectra/conventions.h"
#include "ir/spectra/matrices.h"

namespace weft::ir::autodiff {
namespace {

using spectra::across;
using spectra::as_vector;
using spectra::down;

Expr column_dots(Expr a, Expr b) { return spectra::fold(Op::reduce_sum, conj(a) * b, down); }

// Divides by values, and by their sums and differences. Those that rounding cannot tell from 0 are ties.
// Either the ties are left out, or they alone count, and have the values that parting gives them.
class SpectralGaps {
 public:
  SpectralGaps(Expr values, Expr parting, bool of_ties)
      : row_(unsqueeze(values, {values.rank() - 1})),
        parting_(unsqueeze(parting, {parting.rank() - 1})),
        of_ties_(of_ties) {
    const Expr greatest = spectra::greatest_in(op(Op::stop_gradient, {row_}));
    const Expr count = cast(row_.integer(row_.extent(across)), greatest.dtype());
    noise_ = greatest * ((sqrt(count) + 1) * (4 * spectra::spacing(greatest)));
  }

  // Element [i, j] by value j less value i.
  [[nodiscard]] Expr over_differences(Expr x) const {
    return divide(x, row_ - matrix_transpose(row_), parting_ - matrix_transpose(parting_));
  }
  [[nodiscard]] Expr over_sums(Expr x) const {
    return divide(x, row_ + matrix_transpose(row_), parting_ + matrix_transpose(parting_));
  }
  [[nodiscard]] Expr over_values(Expr x) const { return divide(x, row_, parting_); }

  // For each value, whether any of its gaps counts.
  [[nodiscard]] Expr counts(bool also_to_zero) const {
    const Expr one = row_.filled(1);
    Expr total = spectra::fold(Op::reduce_sum, spectra::rough_abs(over_differences(one)), down);
    if (also_to_zero) total = total + over_values(one);
    return as_vector(less(0, total));
  }

 private:
  [[nodiscard]] Expr divide(Expr x, Expr gap, Expr parted) const {
    const Expr is_tie = less_equal(spectra::rough_abs(gap), noise_);
    const Expr counts = of_ties_ ? is_tie & ~equal(parted, 0) : ~is_tie;
    return where(counts, x, 0) / cast(where(counts, of_ties_ ? parted : gap, 1), x.dtype());
  }

  Expr row_;
  Expr parting_;
  bool of_ties_;
  Expr noise_;
};

// For each complex vector, the imaginary multiple of it by which `change` would turn its leading element.
Expr phase_drift(Expr vectors, Expr change) {
  if (!is_complex(vectors.dtype())) return {};
  const Expr is_leading = spectra::leading_elements(vectors);
  const auto leading = [&](Expr x) { return spectra::fold(Op::reduce_sum, where(is_leading, x, 0), down); };
  return cast(leading(imag(change)) / leading(real(vectors)), vectors.dtype()) *
         make_complex({}, real(vectors).filled(1));
}

Expr keeping_phases(Expr vectors, Expr change) { return change - vectors * phase_drift(vectors, change); }

// n, n - 1, ... 1.
Expr parting_for(Expr values) {
  const Expr count = values.integer(values.extent(-1));
  return broadcast(cast(count - values.positions(values.extent(-1)), values.dtype()), values.shape());
}

SpectrumTangents eigenpair_tangents(bool is_hermitian, Expr values, Expr v, Expr da) {
  const Expr moved = matmul(is_hermitian ? spectra::from_lower_triangle(da) : cast(da, v.dtype()), v);
  // The rows of the inverse are the left eigenvectors.
  const Expr left = is_hermitian ? adjoint(v) : inverse(v);
  const Expr parting = parting_for(values);
  const auto turned = [&](bool of_ties) {
    return matmul(v, SpectralGaps(values, parting, of_ties).over_differences(matmul(left, moved)));
  };
  const Expr d_values = as_vector(spectra::fold(Op::reduce_sum, matrix_transpose(left) * moved, down));
  Expr dv = turned(false);
  if (!is_hermitian) dv = dv - v * cast(real(column_dots(v, dv)), v.dtype());
  return {
      {is_hermitian ? real(d_values) : d_values, keeping_phases(v, dv)}, {parting, {}}, {{}, turned(true)}};
}

// The vectors on one side of an SVD.
struct SingularSide {
  SingularSide(Expr vectors, const Size& count) : all(vectors), own(slice(vectors, axis(), 0, count)) {}

  [[nodiscard]] int axis() const { return all.rank() + across; }

  // The change of those that have values: by `rotation` among themselves, and toward `moved` out of their
  // span.
  [[nodiscard]] Expr change(const SpectralGaps& gaps, Expr rotation, Expr moved, Expr within) const {
    const Expr turned = matmul(own, rotation);
    if (own.extent(down) == own.extent(across)) return turned;
    const Expr has_room = less(all.integer(own.extent(across)), all.integer(own.extent(down)));
    return turned + gaps.over_values(where(has_room, moved - matmul(own, within), 0));
  }

  // The others turn no more than they must to stay orthogonal to those.
  [[nodiscard]] Expr completed(Expr own_change) const {
    const Size count = own.extent(across);
    if (all.extent(across) == count) return own_change;
    const Expr rest = slice(all, axis(), count, all.extent(across) - count);
    const Expr rest_change = -matmul(own, matmul(adjoint(own_change), rest));
    return concatenate({own_change, keeping_phases(rest, rest_change)}, axis());
  }

  Expr all;
  Expr own;
};

// The Hermitian part of u' da v turns both sides alike, and the rest turns them against each other. Only the
// first is singular at equal values, and it cancels in u v'.
SpectrumTangents triplet_tangents(const Exprs& results, Expr da) {
  const Expr values = results[1];
  const SingularSide u(results[0], values.extent(-1));
  const SingularSide v(adjoint(results[2]), values.extent(-1));
  const Expr moved = matmul(da, v.own);
  const Expr within = matmul(adjoint(u.own), moved);
  const Expr mirrored = adjoint(within);
  const Expr parting = parting_for(values);
  const auto changes = [&](bool of_ties, Expr d_values) {
    const SpectralGaps gaps(values, parting, of_ties);
    const Expr alike = gaps.over_differences((within + mirrored) * 0.5);
    const Expr against = gaps.over_sums((within - mirrored) * 0.5);
    const Expr du = u.change(gaps, alike + against, moved, within);
    const Expr dv = v.change(gaps, alike - against, matmul(adjoint(da), u.own), mirrored);
    const Expr drift = of_ties ? Expr() : phase_drift(v.own, dv);
    return Exprs{u.completed(du - u.own * drift), d_values, adjoint(v.completed(dv - v.own * drift))};
  };
  return {changes(false, as_vector(real(column_dots(u.own, moved)))), {{}, parting, {}}, changes(true, {})};
}

// Golub and Pereyra's, for a constant rank. No product is a square of the longer side.
Expr pseudo_inverse_tangent(Expr a, Expr p, Expr da) {
  if (nominal(a.extent(down)) < nominal(a.extent(across)))
    return matrix_transpose(
        pseudo_inverse_tangent(matrix_transpose(a), matrix_transpose(p), matrix_transpose(da)));
  const Expr within = matmul(p, da);
  const Expr by_range = matmul(matmul(p, adjoint(p)), adjoint(da));
  const Expr by_kernel = adjoint(within) - matmul(matmul(p, a), adjoint(within));
  return by_range + matmul(by_kernel - within - matmul(by_range, a), p);
}

Expr least_squares_tangent(const Application& at) {
  const Expr a = at.x[0];
  const Expr p = at.x[2];
  const Expr p_turned = adjoint(p);
  const Expr da_turned = adjoint(at.dx[0]);
  const Expr by_residual = matmul(p_turned, matmul(da_turned, at.x[1] - matmul(a, at.y)));
  const Expr by_kernel = matmul(da_turned, matmul(p_turned, at.y));
  return matmul(p, at.dx[1] - matmul(at.dx[0], at.y) + by_residual - matmul(a, by_kernel)) + by_kernel;
}

// The derivative in the direction e is the top right of the exponential of [[a, e], [0, a]].
Expr second_exponential_tangent(const Application& at) {
  const Expr by_direction = op(Op::expm_frechet, {at.x[0], at.dx[1]});
  if (!at.dx[0]) return by_direction;
  const int last = at.y.rank() - 1;
  const Size side = at.y.extent(last);
  const auto blocks = [&](Expr diagonal, Expr corner) {
    diagonal = broadcast(diagonal, at.y.shape());
    const Expr top = corner ? concatenate({diagonal, broadcast(corner, at.y.shape())}, last)
                            : pad(diagonal, last, 0, side);
    return concatenate({top, pad(diagonal, last, side, 0)}, last - 1);
  };
  const Expr whole = op(Op::expm_frechet, {blocks(at.x[0], at.x[1]), blocks(at.dx[0], {})});
  return by_direction + slice(slice(whole, last - 1, 0, side), last, side, side);
}

}  // namespace

std::optional<Op> with_vectors(Op op) {
  if (op == Op::eigh || op == Op::eigvalsh) return Op::eigh;
  if (op == Op::eig || op == Op::eigvals) return Op::eig;
  if (op == Op::svd || op == Op::svdvals) return Op::svd;
  return std::nullopt;
}

Expr tied_values(Op op, Expr values) {
  values = widened(values);
  return SpectralGaps(values, parting_for(values), true).counts(with_vectors(op) == Op::svd);
}

Expr has_tied_values(Op op, Expr values) { return less(0, sum_to(cast(tied_values(op, values), i64), {})); }

SpectrumTangents spectrum_tangents(const Operation& operation, const Exprs& results, Expr da) {
  return operation.op == Op::svd ? triplet_tangents(results, da)
                                 : eigenpair_tangents(operation.op == Op::eigh, results[0], results[1], da);
}

Expr matrix_function_tangent(const Application& at) {
  switch (at.operation.op) {
    case Op::pinv:
      return pseudo_inverse_tangent(at.x[0], at.y, at.dx[0]);
    case Op::lstsq:
      return least_squares_tangent(at);
    case Op::expm:
      return op(Op::expm_frechet, {at.x[0], at.dx[0]});
    default:
      return second_exponential_tangent(at);
  }
}

}  // namespace weft::ir::autodiff

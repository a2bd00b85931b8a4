// A determinant is the product of the pivots, which is taken in double precision with an exponent of its own.
// A small matrix is factorised in double precision too, which is range enough for the elements of a narrower
// type. In any other, rows far from 1 are scaled first, since the quotient of two could underflow.
#include <cmath>

#include "ir/passes/factorisations/forms.h"
#include "ir/passes/wide_product.h"

namespace weft::ir::formula {
namespace factorisation {
namespace {

// So many numbers in the range of f32 have a product in that of f64.
constexpr std::size_t most_plain_factors = 8;

// The greatest magnitude in each row. A row that also has `tiny` elements counts as 1 at most, since to scale
// it down would lose them.
Expr row_sizes(Expr a, double tiny) {
  const Expr sizes = is_complex(a.dtype()) ? maximum(abs(real(a)), abs(imag(a))) : abs(a);
  const auto along_rows = [](Expr x) { return reduce_keeping(Op::reduce_max, x, {x.rank() + columns}); };
  const Expr largest = along_rows(sizes);
  return where(along_rows(less(0, sizes) & less(sizes, tiny)), minimum(largest, 1), largest);
}

// A number over its magnitude, or else 0.
Expr sign_of(Expr x) {
  if (!is_complex(x.dtype())) return where(less(x, 0), -1, where(less(0, x), 1, x));
  const Expr magnitude = abs(x);
  return x / cast(where(equal(magnitude, 0), 1, magnitude), x.dtype());
}

// The signed pivots of some matrices, in double precision.
class Pivots {
 public:
  // Of matrices that unroll.
  explicit Pivots(Expr a) : is_narrow_(real_type(a.dtype()) != f64) {
    pieces_ = signed_pivots_unrolled(in_double(a));
  }

  // Of any.
  Pivots(Expr a, const Factoriser& add) : is_narrow_(real_type(a.dtype()) != f64), is_column_(true) {
    Expr scales;
    if (is_narrow_ && has_large_matrices(a)) {
      const Expr sizes = row_sizes(a, 0x1p-60);
      scales = where(less(0x1p40, sizes), 0x1p-64, where(less(sizes, 0x1p-40), 0x1p64, sizes.filled(1)));
    }
    const Exprs lu = add({.op = Op::lu}, {scales ? a * cast(scales, a.dtype()) : in_double(a)});
    const Expr steps = a.positions(a.extent(rows), a.rank() + rows, a.rank());
    const Expr diagonal = cast(taken(lu[0], a.rank() + columns, steps), double_type(a.dtype()));
    // The product does not mind which pivot makes up for which row.
    const Expr pivots = scales ? diagonal / cast(scales, diagonal.dtype()) : diagonal;
    pieces_ = {where(equal(unsqueeze(lu[1], {a.rank() + columns}), steps), pivots, -pivots)};
  }

  // Op::det or Op::slogdet, as a row.
  [[nodiscard]] Expr result(Op op) const { return op == Op::det ? product() : sign_and_logarithm(); }

 private:
  Expr in_double(Expr a) {
    if (is_narrow_) return cast(a, double_type(a.dtype()));
    const Wide unit = wide_unit_for(row_sizes(a, 0x1p-400));
    exponent_ = reduce_rows(Op::reduce_sum, unit.exponent);
    return a * cast(unit.mantissa, a.dtype());
  }

  [[nodiscard]] Expr product() const {
    if (!is_column_ && is_narrow_ && pieces_.size() <= most_plain_factors)
      return reduce(Op::reduce_prod, std::identity());
    if (!is_complex(pieces_.front().dtype())) return real_product(std::identity());
    const Expr sign = reduce(Op::reduce_prod, sign_of);
    return sign * cast(real_product([](Expr pivot) { return abs(pivot); }), sign.dtype());
  }

  [[nodiscard]] Expr real_product(const std::function<Expr(Expr)>& term) const {
    const auto step = [](const Exprs& arguments) {
      const Wide next = wide_product({arguments[0], arguments[1]}, to_wide(arguments[2]));
      return Exprs{next.mantissa, next.exponent};
    };
    const Expr first = term(pieces_.front());
    const Shape one = with_last_axes(first, {1, 1});
    Exprs total{first.filled(1, one), exponent_ ? exponent_ : first.filled(0, one)};
    if (is_column_) {
      total = loop(first.extent(rows), 2, {total[0], total[1], unstack_rows(first)}, false, step);
    } else {
      for (const Expr pivot : pieces_) total = step({total[0], total[1], term(pivot)});
    }
    return from_wide({total[0], total[1]});
  }

  [[nodiscard]] Expr sign_and_logarithm() const {
    const Expr sign = reduce(Op::reduce_prod, sign_of);
    const Expr scaled = reduce(Op::reduce_sum, [](Expr pivot) { return log(abs(pivot)); });
    // Adding 0 turns -0 into 0.
    return join({sign + 0, cast(scaled + exponent_ * std::log(wide_base), sign.dtype())}, columns);
  }

  // The reduction of `term` of each, as a matrix of one element.
  [[nodiscard]] Expr reduce(Op reduction, const std::function<Expr(Expr)>& term) const {
    Expr total = term(pieces_.front());
    if (is_column_) return reduce_rows(reduction, total);
    for (const Expr pivot : std::span(pieces_).subspan(1))
      total = op(combiner(reduction), {total, term(pivot)});
    return total;
  }

  bool is_narrow_;
  bool is_column_ = false;  // Whether they are one piece, and not one piece each.
  Expr exponent_;           // Of the power of wide_base that the scaling took out, if there was any.
  Exprs pieces_;
};

Expr as_result_of(Op op, Expr row) {
  return reshape(row, with_last_axes(row, op == Op::det ? Shape{} : Shape{2}));
}

}  // namespace

Expr determinant(Op op, Expr a) {
  if (!unrolls(a)) return determinant_by_factors(op, a, expand_factorisation);
  return as_result_of(op,
                      straight_line({a}, [op](const Exprs& x) { return Exprs{Pivots(x[0]).result(op)}; })[0]);
}

}  // namespace factorisation

Expr determinant_by_factors(Op op, Expr a, const Factoriser& add) {
  return factorisation::as_result_of(op, factorisation::Pivots(a, add).result(op));
}

}  // namespace weft::ir::formula

// QR by Householder reflections. They are chosen as LAPACK chooses them, so the factors have its signs.
#include "ir/passes/factorisations/forms.h"

namespace weft::ir::formula::factorisation {
namespace {

// Nothing, below the last row.
Expr sum_of_rows(Expr x) { return x.extent(rows) == 0 ? Expr() : reduce_rows(Op::reduce_sum, x); }

// The matrix 1 - weight v v', whose adjoint leaves only the `length` of a column, in the place of its head.
// The vector v is 1 there, and `tail` below.
struct Reflection {
  Reflection(Expr head, Expr below) {
    const DType dtype = head.dtype();
    const Expr largest_below =
        below.extent(rows) == 0 ? real(head).filled(0) : reduce_rows(Op::reduce_max, pivot_size(below));
    const Expr is_done =
        less_equal(is_complex(dtype) ? maximum(largest_below, abs(imag(head))) : largest_below, 0);
    // It keeps the squares in range.
    const Expr scale = 1 / maximum(maximum(largest_below, pivot_size(head)), least_normal(real_type(dtype)));
    const Expr first = head * cast(scale, dtype);
    const Expr others = below * cast(scale, dtype);
    const Expr norm = sqrt(squared_abs(first) + sum_of_rows(squared_abs(others)));
    const Expr is_negative = less(1 / real(head), 0);  // Also for -0.
    const Expr image = cast(where(is_negative, norm, -norm), dtype);
    length = where(is_done, head, image / cast(scale, dtype));
    weight = where(is_done, 0, (image - first) / image);
    tail = others * where(is_done, 0, 1 / (first - image));
  }

  Expr length;
  Expr weight;
  Expr tail;
};

Expr identity_with(Expr a, const Size& width) {
  return broadcast(identity_of(a.filled(0, {a.extent(rows), width})),
                   with_last_axes(a, {a.extent(rows), width}));
}

// The identity goes through the same reflections, which make the adjoint of q. Both lose a row in each step.
Exprs qr_unrolled(Expr a, bool complete) {
  const Size length = a.extent(columns);
  const std::int64_t steps = min(a.extent(rows), length).constant();
  Expr turned = identity_with(a, a.extent(rows));
  Exprs of_q;
  Exprs of_r;
  for (int i = 0; i < steps; ++i) {
    const Expr column = at(a, columns, 0);
    const Reflection reflection(at(column, rows, 0), after(column, rows, 1));
    const auto reflect = [&](Expr& x) {
      const Expr head = at(x, rows, 0);
      const Expr below = after(x, rows, 1);
      const Expr change = conj(reflection.weight) * (head + sum_of_rows(conj(reflection.tail) * below));
      x = below - reflection.tail * change;
      return head - change;
    };
    a = after(a, columns, 1);
    of_r.push_back(after_zeros(join({reflection.length, reflect(a)}, columns), i));
    of_q.push_back(reflect(turned));
  }
  if (complete) {
    of_q.push_back(turned);
    of_r.push_back(a.filled(0, with_last_axes(a, {a.extent(rows), length})));
  }
  return {adjoint(join(of_q, rows)), join(of_r, rows)};
}

// The product of some reflections, as 1 - weighted vectors'.
struct Reflections {
  Expr vectors;
  Expr weighted;

  [[nodiscard]] Expr times(Expr x) const { return x - matmul(weighted, matmul(adjoint(vectors), x)); }
  [[nodiscard]] Expr adjoint_times(Expr x) const { return x - matmul(vectors, matmul(adjoint(weighted), x)); }
};

// Makes a panel upper triangular. Its diagonal begins in row `first`.
Reflections reflect_in_loop(Expr& panel, Expr first, const Size& steps) {
  const auto step = [](const Exprs& arguments) {
    const Expr a = arguments[0];
    const Expr top = arguments[1];
    const Expr i = arguments.back();
    const Expr column = at(a, columns, i);
    const Expr each = positions(a, rows);
    const Reflection reflection(at(column, rows, top), where(less(top, each), column, 0));
    const Expr vector = where(equal(each, top), 1, reflection.tail);
    const Expr change = conj(reflection.weight) * reduce_rows(Op::reduce_sum, conj(vector) * a);
    const Expr place = positions(a, columns);
    const Expr changed =
        where(less(i, place), a - vector * change, where(equal(each, top), reflection.length, 0));
    return Exprs{where(less(each, top) | less(place, i), a, changed), matrix_transpose(vector),
                 reflection.weight};
  };
  const Exprs last =
      loop(steps, 1, {panel, first + panel.positions(steps, 0, 1, first.dtype())}, false, step);
  panel = last[0];
  const Expr vectors = matrix_transpose(stack_rows(last[1]));
  const Expr weights = stack_rows(last[2]);
  // The product is 1 - v t v', where the inverse of t has the upper triangle of v' v, and 1 / weights on its
  // diagonal.
  const Expr overlaps = weights * matmul(adjoint(vectors), vectors);
  const Expr mixing =
      substitute(overlaps, where(on_diagonal(overlaps), weights, 0), unit_lower_triangle.turned());
  return {vectors, matmul(vectors, mixing)};
}

// The padding is zeros, which need no reflection.
Exprs qr_in_panels(Expr a, const Size& inner, std::int64_t width) {
  const auto forward = [width](const Exprs& arguments) {
    const Expr top = arguments.back() * static_cast<double>(width);
    Expr panel = at(arguments[0], columns, top, width);
    const Reflections reflections = reflect_in_loop(panel, top, width);
    const Expr is_finished = less(positions(arguments[0], columns), top);
    const Expr reflected = where(is_finished, arguments[0], reflections.adjoint_times(arguments[0]));
    return Exprs{with_part(reflected, columns, top, panel), reflections.vectors, reflections.weighted};
  };
  const auto backward = [](const Exprs& arguments) {
    return Exprs{Reflections{arguments[1], arguments[2]}.times(arguments[0])};
  };
  const Size steps = ceil_div(min(a.extent(rows), a.extent(columns)), width);
  const Expr whole = padded(padded(a, rows, width), columns, width);
  const Exprs last = loop(steps, 1, {whole}, false, forward);
  const Expr q = loop(steps, 1, {identity_with(whole, inner), last[1], last[2]}, true, backward).front();
  return {corner_of(q, a.extent(rows), inner), corner_of(last[0], inner, a.extent(columns))};
}

}  // namespace

Exprs factorise_qr(Expr a, bool complete) {
  if (unrolls(a))
    return straight_line({a}, [complete](const Exprs& x) { return qr_unrolled(x[0], complete); });
  const Size shorter = min(a.extent(rows), a.extent(columns));
  const Size inner = complete ? a.extent(rows) : shorter;
  if (const auto width = panel_width(a)) return qr_in_panels(a, inner, *width);
  const Reflections reflections = reflect_in_loop(a, a.integer(0, position_type(a)), shorter);
  return {reflections.times(identity_with(a, inner)), corner_of(a, inner, a.extent(columns))};
}

}  // namespace weft::ir::formula::factorisation

#include "ir/spectra/panels.h"

#include <algorithm>
#include <cstdint>
#include <functional>

#include "ir/spectra/matrices.h"

namespace weft::ir::formula::spectra {
namespace {

constexpr double longest_side_without_panels = 64;
// Each step of a reduction also reads the changes of its panel, so those panels are the narrower.
constexpr std::int64_t steps_in_a_panel = 16;
constexpr std::int64_t reflections_in_a_panel = 64;

// The matrices start - transpose(columns) rows. Each row of those two is a change of rank 1.
struct DeferredMatrices {
  Expr start;
  Expr columns;
  Expr rows;
  Expr changes;  // So far.

  // Past the end, these give the last.
  [[nodiscard]] Expr row(Expr place) const {
    place = minimum(place, last_place(start, down));
    return line_at(start, down, place) - fold(Op::reduce_sum, line_at(columns, across, place) * rows, down);
  }
  [[nodiscard]] Expr column(Expr place) const {
    return matrix_transpose(DeferredMatrices{matrix_transpose(start), rows, columns, changes}.row(place));
  }

  // The column a v.
  [[nodiscard]] Expr times(Expr v) const {
    const auto dots = [&](Expr x) { return fold(Op::reduce_sum, x * matrix_transpose(v), across); };
    return dots(start) - matrix_transpose(fold(Op::reduce_sum, dots(rows) * columns, down));
  }
  // The row v' a.
  [[nodiscard]] Expr after(Expr v) const {
    const Expr shares = fold(Op::reduce_sum, columns * adjoint(v), across);
    return fold(Op::reduce_sum, conj(v) * start, down) - fold(Op::reduce_sum, shares * rows, down);
  }

  void subtract(Expr left, Expr right) {
    columns = with_line(columns, down, changes, matrix_transpose(left));
    rows = with_line(rows, down, changes, right);
    changes = changes + 1;
  }
  void undo_on_rows(const Reflection& h) { subtract(h.vector, conj(h.weight) * after(h.vector)); }
  void apply_to_columns(const Reflection& h) { subtract(h.weight * times(h.vector), adjoint(h.vector)); }
};

// `step` makes two changes, and gives its reflections. The last panel is filled up with steps past the end,
// whose reflections must be the identity.
Exprs reduce_in_panels(Expr a, const Size& steps, const std::function<Exprs(DeferredMatrices&, Expr)>& step) {
  const auto one_step = [&](const Step& at) {
    DeferredMatrices matrices{at.captures[0], at.carries[0], at.carries[1], at.place * 2};
    const Exprs reflections = step(matrices, at.captures[1] + at.place);
    return joined(Exprs{matrices.columns, matrices.rows}, reflections);
  };
  const auto one_panel = [&](const Step& at) {
    const Expr start = at.carries[0];
    const auto none = [&](int axis) {
      return start.filled(0, with_last_axes(start, {2 * steps_in_a_panel, start.extent(axis)}));
    };
    const Expr first = at.place * static_cast<double>(steps_in_a_panel);
    const Exprs last = run_pass({steps_in_a_panel, {none(down), none(across)}, {}, {start, first}}, one_step);
    return joined(Exprs{start - matmul(matrix_transpose(last[0]), last[1])}, part(last, 2));
  };
  Exprs results = run_pass({ceil_div(steps, steps_in_a_panel), {a}}, one_panel);
  for (std::size_t i = 1; i < results.size(); ++i) results[i] = merge_axes(results[i], 0, 1);
  return results;
}

// A sequence of columns as a sequence of panels, each with one of them in a row.
Expr in_panels_of_rows(Expr sequence) {
  const Size count = sequence.extent(0);
  const Size panels = ceil_div(count, reflections_in_a_panel);
  const Expr whole = pad(as_vector(sequence), 0, 0, panels * reflections_in_a_panel - count);
  return move_axis(split_axis(whole, 0, panels, reflections_in_a_panel), 1, whole.rank() - 1);
}

// The reflections of a panel multiply to 1 - v t v'. This adds a row to t, from the last one up, given v' v
// and the weights.
Exprs add_mixing_row(const Step& step) {
  const Expr t = step.carries[0];
  const Expr overlaps = matrix_transpose(line_at(step.captures[0], down, step.place));
  const Expr row = where(equal(places(t, across), step.place), 1, -fold(Op::reduce_sum, overlaps * t, down));
  return {with_line(t, down, step.place, line_at(step.captures[1], down, step.place) * row)};
}

}  // namespace

bool is_large(Expr a) {
  return std::min(nominal(a.extent(down)), nominal(a.extent(across))) > longest_side_without_panels;
}

Exprs tridiagonal_in_panels(Expr a) {
  return reduce_in_panels(a, max(a.extent(down) - 1, 0), [](DeferredMatrices& matrices, Expr place) {
    const auto [v, weight] = Reflection::clearing(adjoint(matrices.row(place)), place + 1);
    const Expr image = weight * matrices.times(v);
    const Expr w = image - v * (weight * 0.5 * fold(Op::reduce_sum, conj(image) * v, down));
    matrices.subtract(v, adjoint(w));
    matrices.subtract(w, adjoint(v));
    return Exprs{v, weight};
  });
}

Exprs bidiagonal_in_panels(Expr a) {
  return reduce_in_panels(a, a.extent(across), [](DeferredMatrices& matrices, Expr place) {
    const Expr column =
        where(less_equal(place, last_place(matrices.start, across)), matrices.column(place), 0);
    const Reflection left = Reflection::clearing(column, place);
    matrices.undo_on_rows(left);
    const Reflection right = Reflection::clearing(adjoint(matrices.row(place)), place + 1);
    matrices.apply_to_columns(right);
    return Exprs{left.vector, left.weight, right.vector, right.weight};
  });
}

Exprs hessenberg_in_panels(Expr a) {
  return reduce_in_panels(a, max(a.extent(down) - 2, 0), [](DeferredMatrices& matrices, Expr place) {
    const Reflection h = Reflection::clearing(matrices.column(place), place + 1);
    matrices.undo_on_rows(h);
    matrices.apply_to_columns(h);
    return Exprs{h.vector, h.weight};
  });
}

Expr reflected_in_panels(const Reflection& sequence, Expr x) {
  const Expr vectors = in_panels_of_rows(sequence.vector);
  const Expr overlaps = matmul(conj(vectors), matrix_transpose(vectors));
  const Pass mixing{
      reflections_in_a_panel, {overlaps.zeros()}, {}, {overlaps, in_panels_of_rows(sequence.weight)}, true};
  const Expr mixed = matmul(run_pass(mixing, add_mixing_row)[0], conj(vectors));
  return run_pass({vectors.extent(0), {x}, {vectors, mixed}, {}, true}, [](const Step& step) {
    return Exprs{step.carries[0] -
                 matmul(matrix_transpose(step.slices[0]), matmul(step.slices[1], step.carries[0]))};
  })[0];
}

}  // namespace weft::ir::formula::spectra

// Each algorithm has two forms. For a small constant side it is straight-line and branch-free, so that in a
// loop it unrolls into registers and runs in lanes across a batch. Otherwise it is a scan with a step of
// O(n^2) for each column, so that neither the graph nor the compile grows with the side.
//
// A matrix and its right side stay apart. One matrix for a batch of right sides is thus factorised once,
// and one that a loop does not change can be factorised before it.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "ir/diagnostics.h"
#include "ir/passes/expansions.h"
#include "ir/passes/matrix_builder.h"
#include "ir/passes/wide_product.h"

namespace weft::ir {
// A namespace of its own, since its names are short.
namespace factorisation {
namespace {

using enum MatrixAxis;

// The straight-line code grows with the cube of the side.
constexpr std::int64_t largest_unrolled_side = 8;

// The side of `a`, if its code is to be straight-line.
std::optional<int> unrolled_side(const MatrixBuilder& m, Value a) {
  const Size side = m.extent(a, rows);
  if (!side.is_constant() || side == 0 || side.constant() > largest_unrolled_side) return std::nullopt;
  return static_cast<int>(side.constant());
}

Value minus_product(MatrixBuilder& m, Value x, Value a, Value b) {
  return m.op(Op::sub, x, m.op(Op::mul, a, b));
}

// ---- Substitution ----

struct Triangle {
  bool lower = false;
  bool unit_diagonal = false;
};

// `entry` gives single elements of the triangle, and `rights` are the rows of the right side.
Value substitute_unrolled(MatrixBuilder& m, const std::function<Value(int, int)>& entry, const Values& rights,
                          Triangle triangle) {
  const int side = static_cast<int>(rights.size());
  const auto in_order = [&](int step) { return triangle.lower ? step : side - 1 - step; };
  Values solution = rights;
  for (int step = 0; step < side; ++step) {
    const int i = in_order(step);
    // The row that was found last comes last, so that the other terms do not wait for it.
    for (int earlier = 0; earlier < step; ++earlier)
      solution[i] = minus_product(m, solution[i], entry(i, in_order(earlier)), solution[in_order(earlier)]);
    if (!triangle.unit_diagonal) solution[i] = m.op(Op::div, solution[i], entry(i, i));
  }
  return m.join(solution, rows);
}

// The same from two sequences of rows. `shape` is that of the solution.
Value substitute_in_loop(MatrixBuilder& outer, Value equations, Value rights, const Shape& shape,
                         Triangle triangle) {
  const auto step = [triangle](MatrixBuilder& m, Value i, const Values& arguments) {
    const Value solution = arguments[0];
    const Value weights = m.transpose(arguments[1]);
    const Value each = m.positions(solution, rows);
    const Value is_known = triangle.lower ? m.op(Op::less, each, i) : m.op(Op::less, i, each);
    const Value terms = m.op(Op::mul, m.op(Op::where, is_known, weights, m.number(0)), solution);
    Value row = m.op(Op::sub, arguments[2], m.reduce_rows(Op::reduce_sum, terms));
    if (!triangle.unit_diagonal) row = m.op(Op::div, row, m.at(weights, rows, i));
    return Values{m.with_row(solution, i, row)};
  };
  const Values operands{outer.number(0, shape), equations, rights};
  return outer.loop(shape.end()[-2], 1, operands, !triangle.lower, step).front();
}

Value solve_triangular(MatrixBuilder& m, Value a, Value b, Triangle triangle) {
  const Shape shape = m.batched_like(a, b);
  const auto side = unrolled_side(m, a);
  if (!side) return substitute_in_loop(m, m.unstack_rows(a), m.unstack_rows(b), shape, triangle);
  const Value batched = m.broadcast(b, shape);
  Values rights;
  for (int i = 0; i < *side; ++i) rights.push_back(m.at(batched, rows, i));
  return substitute_unrolled(
      m, [&](int i, int j) { return m.at(m.at(a, rows, i), columns, j); }, rights, triangle);
}

// ---- Elimination with partial pivoting ----

// The triangular system that elimination leaves. Unrolled, each list has a value for each row, and a row of
// `upper` starts at the diagonal. From a loop, each has one sequence of whole rows.
struct Echelon {
  Values upper;
  Values rights;  // Empty if there is no right side.
  Values pivots;  // Each is negated if its row was swapped in, so their product is the determinant.
};

// What to divide a column by. Below a pivot of 0 there are only zeros, which a determinant needs to stay so.
// A solution does not, and is spared the wait.
Value divisor_for(MatrixBuilder& m, Value pivot, bool solving) {
  return solving ? pivot : m.op(Op::where, m.op(Op::equal, pivot, m.number(0)), m.number(1), pivot);
}

Value signed_pivot(MatrixBuilder& m, Value pivot, Value chosen, Value top) {
  return m.op(Op::where, m.op(Op::equal, chosen, top), pivot, m.op(Op::neg, pivot));
}

// The position of the first element of `column` that has the greatest magnitude.
Value choose_pivot_unrolled(MatrixBuilder& m, Value column, int height) {
  Value chosen = m.position(0);
  Value greatest = m.op(Op::abs, m.at(column, rows, 0));
  for (int i = 1; i < height; ++i) {
    const Value magnitude = m.op(Op::abs, m.at(column, rows, i));
    const Value is_greater = m.op(Op::less, greatest, magnitude);
    chosen = m.op(Op::where, is_greater, m.position(i), chosen);
    greatest = m.op(Op::where, is_greater, magnitude, greatest);
  }
  return chosen;
}

// `a` loses a row and a column in each step, and `b` a row, so no arithmetic is wasted.
Echelon eliminate_unrolled(MatrixBuilder& m, Value a, std::optional<Value> b, int side) {
  Echelon echelon;
  for (int height = side; height > 1; --height) {
    const Value chosen = choose_pivot_unrolled(m, m.at(a, columns, 0), height);
    const auto chosen_row = [&](Value x) {
      Value row = m.at(x, rows, 0);
      for (int i = 1; i < height; ++i)
        row = m.op(Op::where, m.op(Op::equal, chosen, m.position(i)), m.at(x, rows, i), row);
      return row;
    };
    const Value is_chosen = m.op(Op::equal, m.rest(m.positions(a, rows), rows), chosen);
    const auto other_rows = [&](Value x) {
      return m.op(Op::where, is_chosen, m.at(x, rows, 0), m.rest(x, rows));
    };

    const Value row = echelon.upper.emplace_back(chosen_row(a));
    const Value pivot = m.at(row, columns, 0);
    echelon.pivots.push_back(signed_pivot(m, pivot, chosen, m.position(0)));
    const Value factors =
        m.op(Op::div, other_rows(m.at(a, columns, 0)), divisor_for(m, pivot, b.has_value()));
    a = minus_product(m, other_rows(m.rest(a, columns)), factors, m.rest(row, columns));
    if (b) b = minus_product(m, other_rows(*b), factors, echelon.rights.emplace_back(chosen_row(*b)));
  }
  echelon.upper.push_back(a);
  echelon.pivots.push_back(a);
  if (b) echelon.rights.push_back(*b);
  return echelon;
}

// The same among the rows from `top` down. With a NaN among them it is `top`, so it always lies inside.
Value choose_pivot_from(MatrixBuilder& m, Value column, Value top) {
  const Value each = m.positions(column, rows);
  const Value magnitudes = m.op(Op::where, m.op(Op::less, each, top), m.number(-1), m.op(Op::abs, column));
  const Value is_beaten = m.op(Op::less, magnitudes, m.reduce_rows(Op::reduce_max, magnitudes));
  const Value last = m.position(m.extent(column, rows) - 1);
  return m.reduce_rows(Op::reduce_min, m.op(Op::where, is_beaten, last, m.op(Op::maximum, each, top)));
}

// A finished row leaves as an output. What later steps make of its place in the carry is never used, so the
// update needs no mask.
Echelon eliminate_in_loop(MatrixBuilder& outer, Value a, std::optional<Value> b) {
  const bool solving = b.has_value();
  const auto step = [solving](MatrixBuilder& m, Value top, const Values& carries) {
    const Value column = m.at(carries[0], columns, top);
    const Value chosen = choose_pivot_from(m, column, top);
    const Value is_chosen = m.op(Op::equal, m.positions(column, rows), chosen);
    const auto other_rows = [&](Value x) { return m.op(Op::where, is_chosen, m.at(x, rows, top), x); };
    const Value pivot = m.gather_row(column, chosen);
    const Value factors = m.op(Op::div, other_rows(column), divisor_for(m, pivot, solving));

    Values results;
    Values finished;
    for (const Value x : carries)
      results.push_back(
          minus_product(m, other_rows(x), factors, finished.emplace_back(m.gather_row(x, chosen))));
    results.push_back(signed_pivot(m, pivot, chosen, top));
    results.insert(results.end(), finished.begin(), finished.end());
    return results;
  };
  const Values carries = b ? Values{a, *b} : Values{a};
  const Values results =
      outer.loop(outer.extent(a, rows), static_cast<int>(carries.size()), carries, false, step);
  const auto outputs = results.begin() + std::ssize(carries);
  return {.upper = {outputs[1]}, .rights = {outputs + 2, results.end()}, .pivots = {outputs[0]}};
}

Value solve_square(MatrixBuilder& m, Value a, Value b) {
  const Shape shape = m.batched_like(a, b);
  const Value batched = m.broadcast(b, shape);
  if (const auto side = unrolled_side(m, a)) {
    const Echelon echelon = eliminate_unrolled(m, a, batched, *side);
    return substitute_unrolled(m, [&](int i, int j) { return m.at(echelon.upper[i], columns, j - i); },
                               echelon.rights, {});
  }
  const Echelon echelon = eliminate_in_loop(m, a, batched);
  return substitute_in_loop(m, echelon.upper.front(), echelon.rights.front(), shape, {});
}

// ---- Determinants ----

// The signed pivots of `a`, in f64. That is range enough for the elements of a narrower type. In an f64
// matrix, rows far from 1 are scaled first, since the quotient of two could underflow.
class Pivots {
 public:
  Pivots(MatrixBuilder& m, Value a)
      : m_(m),
        side_(unrolled_side(m, a)),
        is_narrow_(m.builder().type(a).dtype != f64),
        exponent_(m.number(0)) {
    a = is_narrow_ ? m.builder().cast(a, f64) : with_rows_scaled(a);
    pieces_ = side_ ? eliminate_unrolled(m, a, std::nullopt, *side_).pivots
                    : Values{m.stack_rows(eliminate_in_loop(m, a, std::nullopt).pivots.front())};
  }

  // The determinant, as a matrix of one element.
  Value product() {
    if (side_ && is_narrow_) return reduce(Op::reduce_prod, std::identity());
    const auto step = [](MatrixBuilder& m, Value, const Values& arguments) {
      const Wide next =
          wide_product(m.builder(), {arguments[0], arguments[1]}, to_wide(m.builder(), arguments[2]));
      return Values{next.mantissa, next.exponent};
    };
    Shape one = m_.shape(pieces_.front());
    one.end()[-2] = 1;
    Values total{m_.number(1, one), m_.broadcast(exponent_, one)};
    if (side_) {
      for (const Value pivot : pieces_) total = step(m_, {}, {total[0], total[1], pivot});
    } else {
      const Value column = pieces_.front();
      total = m_.loop(m_.extent(column, rows), 2, {total[0], total[1], m_.unstack_rows(column)}, false, step);
    }
    return from_wide(m_.builder(), {total[0], total[1]});
  }

  // The logarithm of its magnitude, likewise.
  Value logarithm() {
    const Value scaled =
        reduce(Op::reduce_sum, [&](Value pivot) { return m_.op(Op::log, m_.op(Op::abs, pivot)); });
    return m_.op(Op::add, scaled, m_.op(Op::mul, exponent_, m_.number(std::log(wide_base))));
  }

  // The reduction of `term` of each, as a matrix of one element.
  Value reduce(Op reduction, const std::function<Value(Value)>& term) {
    Value total = term(pieces_.front());
    if (!side_) return m_.reduce_rows(reduction, total);
    for (const Value pivot : std::span(pieces_).subspan(1))
      total = m_.op(combiner(reduction), total, term(pivot));
    return total;
  }

 private:
  // A row that also has tiny elements is not scaled down, which would lose them.
  Value with_rows_scaled(Value a) {
    const Value magnitudes = m_.op(Op::abs, m_.transpose(a));
    const Value is_tiny = m_.op(Op::bit_and, m_.op(Op::less, m_.number(0), magnitudes),
                                m_.op(Op::less, magnitudes, m_.number(0x1p-400)));
    const Value largest = m_.reduce_rows(Op::reduce_max, magnitudes);
    const Value size = m_.op(Op::where, m_.reduce_rows(Op::reduce_max, is_tiny),
                             m_.op(Op::minimum, largest, m_.number(1)), largest);
    const Wide unit = wide_unit_for(m_.builder(), m_.transpose(size));
    exponent_ = m_.reduce_rows(Op::reduce_sum, unit.exponent);
    return m_.op(Op::mul, a, unit.mantissa);
  }

  MatrixBuilder& m_;
  std::optional<int> side_;
  bool is_narrow_;
  Value exponent_;  // Of the power of wide_base that the scaling took out.
  Values pieces_;
};

Value determinant(MatrixBuilder& m, Value a) {
  const Shape shape = m.shape(a);
  return m.reshape(Pivots(m, a).product(), {shape.begin(), shape.end() - 2});
}

Value sign_and_log_determinant(MatrixBuilder& m, Value a) {
  Pivots pivots(m, a);
  const Value zero = m.number(0);
  const Value sign = pivots.reduce(Op::reduce_prod, [&](Value pivot) {
    const Value unless_negative = m.op(Op::where, m.op(Op::less, zero, pivot), m.number(1), pivot);
    return m.op(Op::where, m.op(Op::less, pivot, zero), m.number(-1), unless_negative);
  });
  const Value logarithm = pivots.logarithm();
  Shape shape = m.shape(a);
  shape.pop_back();
  shape.back() = 2;
  // Adding 0 turns -0 into 0.
  return m.reshape(m.join({m.op(Op::add, sign, zero), logarithm}, columns), std::move(shape));
}

// ---- Cholesky. It finds the transposed factor, row by row. ----

// Row `i`, from the matrix's own less what the earlier rows account for. `pivot` is its element `i`.
Value cholesky_row(MatrixBuilder& m, Value residue, Value pivot, Value i) {
  const Value root = m.op(Op::sqrt, pivot);
  const Value not_a_number = m.number(std::numeric_limits<double>::quiet_NaN());
  const Value diagonal = m.op(Op::where, m.op(Op::less, m.number(0), pivot), root, not_a_number);
  const Value each = m.positions(residue, columns);
  const Value up_to_diagonal = m.op(Op::where, m.op(Op::equal, each, i), diagonal, m.number(0));
  return m.op(Op::where, m.op(Op::less, i, each), m.op(Op::div, residue, root), up_to_diagonal);
}

Value cholesky_unrolled(MatrixBuilder& m, Value a, int side) {
  Values factor;
  for (int i = 0; i < side; ++i) {
    Value residue = m.at(a, rows, i);
    for (const Value earlier : factor)
      residue = minus_product(m, residue, m.at(earlier, columns, i), earlier);
    factor.push_back(cholesky_row(m, residue, m.at(residue, columns, i), m.position(i)));
  }
  return m.join(factor, rows);
}

Value cholesky_in_loop(MatrixBuilder& outer, Value a) {
  const auto step = [](MatrixBuilder& m, Value i, const Values& arguments) {
    const Value factor = arguments[0];  // Its rows from i down are still 0.
    const Value explained = m.reduce_rows(Op::reduce_sum, m.op(Op::mul, m.at(factor, columns, i), factor));
    const Value residue = m.op(Op::sub, arguments[1], explained);
    return Values{m.with_row(factor, i, cholesky_row(m, residue, m.at(residue, columns, i), i))};
  };
  const Values operands{outer.number(0, outer.shape(a)), outer.unstack_rows(a)};
  return outer.loop(outer.extent(a, rows), 1, operands, false, step).front();
}

Value cholesky_factor(MatrixBuilder& m, Value a) {
  const Value turned = m.transpose(a);
  const auto side = unrolled_side(m, a);
  return m.transpose(side ? cholesky_unrolled(m, turned, *side) : cholesky_in_loop(m, turned));
}

}  // namespace
}  // namespace factorisation

Value expand_factorisation(Builder& builder, const Operation& operation, const Values& operands) {
  using namespace factorisation;
  const Value a = operands.front();
  const bool is_determinant = operation.op == Op::det || operation.op == Op::slogdet;
  MatrixBuilder m(builder, is_determinant ? f64 : builder.type(a).dtype, operation.origin);
  switch (operation.op) {
    case Op::solve:
      return solve_square(m, a, operands[1]);
    case Op::solve_triangular:
      return solve_triangular(m, a, operands[1], {operation.ints[0] != 0, operation.ints[1] != 0});
    case Op::det:
      return determinant(m, a);
    case Op::slogdet:
      return sign_and_log_determinant(m, a);
    case Op::cholesky:
      return cholesky_factor(m, a);
    default:
      internal_error("not a factorisation");
  }
}

}  // namespace weft::ir

#include "ir/spectra/matrices.h"

#include <cmath>
#include <numeric>

namespace weft::ir::formula::spectra {
namespace {

// The planner's limit for an item in lanes.
constexpr std::int64_t most_elements_in_lanes = 256;
constexpr std::int64_t shortest_halved_side = 10;

int exponent_bias(DType dtype) { return dtype == f64 ? 1023 : 127; }

Expr any_matrix(Expr flags) {
  const Expr each = reshape(flags, part(flags.shape(), 0, flags.rank() - 2));
  AxisList batch(each.rank());
  std::iota(batch.begin(), batch.end(), 0);
  return batch.empty() ? each : op({.op = Op::any_item, .ints = batch}, {each});
}

// The first carry says whether to go on, and the second counts. Gives the last of the others.
Exprs add_counted_while(const Exprs& carries, const Exprs& captures, const RegionBody& step) {
  Builder& builder = carries.front().builder();
  const Exprs operands = joined(carries, captures);
  Graph body = make_region(builder, builder.graph().types(values_of(operands)), step);
  const LoopLayout layout{.carries = static_cast<int>(carries.size())};
  return part(add_node(builder, layout.replace({.op = Op::while_loop}, std::move(body)), operands), 2);
}

}  // namespace

bool is_small(Expr a) { return provably_at_most(a.extent(down) * a.extent(across), most_elements_in_lanes); }
bool repays_halving(Expr a) {
  return is_small(a) && provably_at_most(shortest_halved_side, a.extent(across));
}

Expr places(Expr x, int axis) { return x.positions(x.extent(axis), x.rank() + axis, x.rank(), i32); }
Expr last_place(Expr x, int axis) { return x.integer(x.extent(axis) - 1, i32); }
Expr fold(Op reduction, Expr x, int axis) { return reduce_keeping(reduction, x, {x.rank() + axis}); }
Expr fold(Op reduction, Expr x) { return reduce_keeping(reduction, x, {x.rank() - 2, x.rank() - 1}); }

Expr line_at(Expr x, int axis, Expr place, const Size& count) {
  return op({.op = Op::dynamic_slice, .ints = {x.rank() + axis}, .sizes = {count}}, {x, cast(place, i64)});
}

Expr lines_from(Expr x, int axis, const Size& first) {
  return slice(x, x.rank() + axis, first, x.extent(axis) - first);
}

Expr with_line(Expr x, int axis, Expr place, Expr lines) {
  return op({.op = Op::update_slice, .ints = {x.rank() + axis}}, {x, cast(place, i64), lines});
}

Expr rows_at(Expr x, Expr chosen) { return taken(x, x.rank() + down, cast(chosen, i64)); }

Expr elements_at(Expr x, Expr row, Expr column) {
  return op({.op = Op::gather, .ints = {x.rank() + down, 0}}, {x, cast(row, i64), cast(column, i64)});
}

Expr neighbours(Expr x, int offset) {
  const Expr moved = places(x, down) + offset;
  return rows_at(x, offset < 0 ? maximum(moved, 0) : minimum(moved, last_place(x, down)));
}

Expr diagonal_of(Expr x) { return elements_at(x, places(x, down), places(x, down)); }

Expr subdiagonal_of(Expr x) {
  const Expr row = places(x, down);
  return where(less(0, row), elements_at(x, row, maximum(row - 1, 0)), 0);
}

Expr identities(Expr x, const Size& height, const Size& width) {
  const Expr is_diagonal = equal(x.positions(height, 0, 2, i32), x.positions(width, 1, 2, i32));
  return broadcast(cast(is_diagonal, x.dtype()), with_last_axes(x, {height, width}));
}

Expr from_lower_triangle(Expr x) {
  const Expr row = places(x, down);
  const Expr column = places(x, across);
  const Expr mirrored = where(less(row, column), adjoint(x), x);
  return is_complex(x.dtype()) ? where(equal(row, column), cast(real(x), x.dtype()), mirrored) : mirrored;
}

Expr multiply(Expr a, Expr b) {
  if (!a || !b || !is_small(a)) return matmul(a, b);
  const Expr terms = unsqueeze(a, {a.rank()}) * unsqueeze(b, {b.rank() - 2});
  return sum(terms, {terms.rank() - 2});
}

Expr scaled(Expr x, Expr factor) {
  return x && is_complex(x.dtype()) ? make_complex(real(x) * factor, imag(x) * factor) : x * factor;
}

Expr rough_abs(Expr x) { return is_complex(x.dtype()) ? maximum(abs(real(x)), abs(imag(x))) : abs(x); }
Expr greatest_in(Expr x) { return maximum(fold(Op::reduce_max, rough_abs(x)), 0); }

Expr exponent_of(Expr x) {
  const Expr bits = bitcast(x, x.dtype() == f64 ? u64 : u32);
  return cast(op(Op::shift_right, {bits, bits.filled(info(x.dtype()).digits - 1)}), i32) -
         exponent_bias(x.dtype());
}

Expr power_of_two(Expr exponent, DType dtype) {
  const Expr field = cast(exponent + exponent_bias(dtype), dtype == f64 ? i64 : i32);
  return bitcast(op(Op::shift_left, {field, field.filled(info(dtype).digits - 1)}), dtype);
}

double spacing(Expr x) { return std::ldexp(1.0, 1 - info(x.dtype()).digits); }

Exprs run_pass(const Pass& pass, const StepBody& step) {
  const int carries = static_cast<int>(pass.carries.size());
  const int sequences = static_cast<int>(pass.sequences.size());
  const Exprs counter{pass.carries.front().positions(pass.steps, 0, 1, i32)};
  return add_scan({carries, sequences + 1, pass.reverse}, pass.steps,
                  joined(pass.carries, pass.sequences, counter, pass.captures), [&](const Exprs& all) {
                    return step({part(all, 0, carries), part(all, carries, sequences),
                                 part(all, carries + sequences + 1), all[carries + sequences]});
                  });
}

Exprs run_to(Expr last, const Exprs& carries, const Exprs& captures, const StepBody& step) {
  const auto with_test = [](Expr place, Expr ends, const Exprs& state) {
    return joined(Exprs{any_matrix(less_equal(place, ends)), place}, state);
  };
  const auto count = std::ssize(carries);
  return add_counted_while(with_test(last.integer(0, i32), last, carries), joined(Exprs{last}, captures),
                           [&](const Exprs& all) {
                             return with_test(all[1] + 1, all[2 + count],
                                              step({part(all, 2, count), {}, part(all, 3 + count), all[1]}));
                           });
}

Exprs iterate(const Size& limit, const Exprs& carries, const std::function<Expr(const Exprs&)>& is_busy,
              const RegionBody& step) {
  const auto with_test = [&](Expr steps_left, const Exprs& state) {
    return joined(Exprs{any_matrix(is_busy(state)) & less(0, steps_left), steps_left}, state);
  };
  return add_counted_while(with_test(carries.front().integer(limit, i32), carries), {},
                           [&](const Exprs& all) { return with_test(all[1] - 1, step(part(all, 2))); });
}

}  // namespace weft::ir::formula::spectra

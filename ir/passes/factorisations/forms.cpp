#include "ir/passes/factorisations/forms.h"

#include <algorithm>
#include <cmath>

namespace weft::ir::formula::factorisation {
namespace {

// Straight-line code grows with the cube of the side. Beyond this only a batch repays its compile.
constexpr std::int64_t largest_lone_side = 8;
constexpr double shortest_batch = 32;
// Up to this side, fusion does as well by itself, and takes in the ops around it.
constexpr std::int64_t largest_fused_side = 4;
constexpr double widest_panel = 64;

bool has_batch(Expr a) { return nominal(product(with_last_axes(a, {}))) >= shortest_batch; }

bool has_sides_up_to(Expr x, std::int64_t most) {
  return std::ranges::all_of(part(x.shape(), x.rank() + rows), [&](const Size& side) {
    return side.is_constant() && side != 0 && side.constant() <= most;
  });
}

Expr stored(Expr x) { return op({.op = Op::pack, .ints = {0}}, {x}); }

Expr flattened(Expr x) { return merge_axes(x, x.rank() + rows, x.rank() + columns); }

}  // namespace

DType position_type(Expr x) { return real_type(x.dtype()) == f64 ? i64 : i32; }
Expr positions(Expr x, int axis) { return x.positions(x.extent(axis), 0, -axis, position_type(x)); }
Expr at(Expr x, int axis, int position) { return slice(x, x.rank() + axis, position, 1); }
Expr after(Expr x, int axis, int count) { return slice(x, x.rank() + axis, count, x.extent(axis) - count); }
Expr join(const Exprs& pieces, int axis) { return concatenate(pieces, pieces.front().rank() + axis); }
Expr after_zeros(Expr row, int count) { return pad(row, row.rank() + columns, count, 0); }
Expr reduce_rows(Op reduction, Expr x) { return reduce_keeping(reduction, x, {x.rank() + rows}); }
Expr pivot_size(Expr x) { return is_complex(x.dtype()) ? abs(real(x)) + abs(imag(x)) : abs(x); }

Expr at(Expr x, int axis, Expr first, const Size& length) {
  return op({.op = Op::dynamic_slice, .ints = {x.rank() + axis}, .sizes = {length}}, {x, cast(first, i64)});
}

Expr with_part(Expr x, int axis, Expr first, Expr piece) {
  return op({.op = Op::update_slice, .ints = {x.rank() + axis}}, {x, cast(first, i64), piece});
}

bool unrolls(Expr a) { return has_sides_up_to(a, has_batch(a) ? largest_small_side : largest_lone_side); }

bool runs_by_item(const Exprs& operands) {
  return has_batch(operands.front()) && !has_sides_up_to(operands.front(), largest_fused_side) &&
         std::ranges::all_of(operands, [](Expr x) { return has_sides_up_to(x, largest_small_side); });
}

// The planner cuts a loop along its batch, so this is a loop of one step. Each matrix enters and leaves as
// one row. That hides the columns of a right side, which would count as items too, and makes the copy to or
// from the lanes one long run.
Exprs by_item(const Exprs& operands, const RegionBody& body) {
  const int batch_rank = operands.front().rank() + rows;
  Exprs sequences;
  for (const Expr x : operands) sequences.push_back(unsqueeze(flattened(x), {0}));
  std::vector<Shape> shapes;
  const auto step = [&](Exprs arguments) {
    for (std::size_t i = 0; i < operands.size(); ++i)
      arguments[i] = reshape(stored(arguments[i]), operands[i].shape());
    Exprs results = body(arguments);
    for (Expr& result : results) {
      shapes.push_back(result.shape());
      result = stored(result.rank() > batch_rank + 1 ? flattened(stored(result)) : stored(result));
    }
    return results;
  };
  Exprs results = add_scan({.sequences = static_cast<int>(sequences.size())}, 1, sequences, step);
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = reshape(results[i], shapes[i]);
  return results;
}

Exprs straight_line(const Exprs& operands, const RegionBody& body) {
  return runs_by_item(operands) ? by_item(operands, body) : body(operands);
}

Expr unstack_rows(Expr x) { return unsqueeze(move_axis(x, x.rank() + rows, 0), {x.rank() + columns}); }

Expr stack_rows(Expr sequence) {
  const int last = sequence.rank() - 1;
  return move_axis(merge_axes(sequence, last - 1, last), 0, last - 2);
}

Exprs loop(const Size& steps, int carries, Exprs operands, bool reverse, const RegionBody& step) {
  operands.push_back(operands.front().positions(steps, 0, 1, position_type(operands.front())));
  return add_scan({carries, static_cast<int>(operands.size()) - carries, reverse}, steps, operands, step);
}

std::optional<std::int64_t> panel_width(Expr a) {
  const double side = std::min(nominal(a.extent(rows)), nominal(a.extent(columns)));
  if (side <= widest_panel) return std::nullopt;
  return static_cast<std::int64_t>(std::ceil(side / std::ceil(side / widest_panel)));  // Pads least.
}

Expr padded(Expr x, int axis, std::int64_t width) {
  const Size extent = x.extent(axis);
  return pad(x, x.rank() + axis, 0, ceil_div(extent, width) * width - extent);
}

Expr padded_by_identity(Expr a, std::int64_t width) {
  const Expr whole = padded(padded(a, rows, width), columns, width);
  const Expr is_new = less_equal(a.integer(a.extent(rows), position_type(a)), positions(whole, rows));
  return where(on_diagonal(whole) & is_new, 1, whole);
}

Expr unstack_blocks(Expr x, std::int64_t width) {
  const int axis = x.rank() + rows;
  return move_axis(split_axis(x, axis, floor_div(x.extent(rows), width), width), axis, 0);
}

}  // namespace weft::ir::formula::factorisation
